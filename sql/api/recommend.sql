CREATE OR REPLACE FUNCTION recsys.recommend(
    customer_id anycompatible, %(first_arguments)s, method text DEFAULT 'item_to_item', %(later_arguments)s
)
RETURNS SETOF recsys.list_row
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10
%(plan_for_requests)s
AS $$
DECLARE
    request recsys._list_request := recsys._build_request(customer_id::text, NULL, %(pass_list_arguments)s);
BEGIN
    IF method IS DISTINCT FROM 'item_to_item' THEN
        PERFORM recsys._require_method('method', method);
        -- The method that an experiment assigns overrides the argument.
        request.method := coalesce(request.method, method);
    END IF;
    RETURN QUERY
    SELECT * FROM recsys._generate_list(request, '{featured, personal, content, nearby, popular, catalogue}');
END;
$$;

COMMENT ON FUNCTION recsys.recommend IS
'"Recommended for you": the neighbours of what customer_id has bought, rated and viewed. method selects the algorithm.
%(list_arguments_help)s';

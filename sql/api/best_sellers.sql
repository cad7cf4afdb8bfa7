CREATE OR REPLACE FUNCTION recsys.best_sellers(%(list_arguments)s, customer_id anycompatible DEFAULT NULL::text)
RETURNS SETOF recsys.list_row
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10
%(plan_for_requests)s
AS $$
BEGIN
    RETURN QUERY SELECT * FROM recsys._generate_list(
        recsys._build_request(customer_id::text, NULL, %(pass_list_arguments)s), '{popular}'
    );
END;
$$;

COMMENT ON FUNCTION recsys.best_sellers IS
'Items by their number of buyers, weighted by recency. Excludes what customer_id owns or dismissed.
%(list_arguments_help)s';

CREATE OR REPLACE FUNCTION recsys.trending(%(list_arguments)s, customer_id anycompatible DEFAULT NULL::text)
RETURNS SETOF recsys.list_row
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10
%(plan_for_requests)s
AS $$
BEGIN
    RETURN QUERY SELECT * FROM recsys._generate_list(
        recsys._build_request(customer_id::text, NULL, %(pass_list_arguments)s), '{trending, popular}'
    );
END;
$$;

COMMENT ON FUNCTION recsys.trending IS
'Items with a significant increase in new buyers. Excludes what customer_id owns or dismissed.
%(list_arguments_help)s';

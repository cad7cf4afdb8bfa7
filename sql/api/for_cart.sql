CREATE OR REPLACE FUNCTION recsys.for_cart(
    item_ids text[], customer_id anycompatible DEFAULT NULL::text, %(list_arguments)s
)
RETURNS SETOF recsys.list_row
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10
%(plan_for_requests)s
AS $$
DECLARE
    request recsys._list_request := recsys._build_request(customer_id::text, item_ids, %(pass_list_arguments)s);
    history_request recsys._list_request := request;
BEGIN
    history_request.seeds := request.history;
    -- For an empty cart, the seeds are the customer's history.
    IF request.seeds = request.history THEN
        request.seeds := ARRAY(SELECT seed FROM unnest(request.history) AS seed ORDER BY weight DESC, item_id LIMIT 20);
    END IF;

    -- The history reorders the cart's candidates and adds none. Evidence scores have a wider range than cosines, so
    -- beyond_chance needs a larger bonus.
    IF cardinality(request.history) > 0 THEN
        request.history_bonus := (
            SELECT ROW(
                CASE WHEN request.beyond_chance THEN 1 ELSE 0.5 END / max(score), array_agg(product_no),
                array_agg(score::real)
            )
            FROM (SELECT * FROM recsys._sum_neighbour_scores(history_request, 0, NULL) ORDER BY product_no) AS scores
        );
    END IF;

    RETURN QUERY SELECT * FROM recsys._generate_list(
        request, '{pinned, together, similar, content, nearby, popular, catalogue}'
    );
END;
$$;

COMMENT ON FUNCTION recsys.for_cart IS
'Items to add to the cart item_ids. The history of customer_id reorders them, and what they own is excluded.
%(list_arguments_help)s';

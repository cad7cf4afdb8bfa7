CREATE OR REPLACE FUNCTION recsys._require_method(argument text, method text)
RETURNS void
LANGUAGE sql STABLE PARALLEL SAFE
RETURN recsys._require(
    method IN ('item_to_item', 'untuned', 'user_based', 'cluster', 'search', 'popular', 'all_time', 'none'),
    format(
        '%s must be item_to_item, untuned, user_based, cluster, search, popular, all_time or none, not %L.',
        argument, method
    )
);

COMMENT ON FUNCTION recsys._require_method IS 'Internal: raises an error that names argument if method is unknown.';

CREATE OR REPLACE FUNCTION recsys._generate_baseline_list(request recsys._list_request)
RETURNS SETOF recsys.list_row
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    source text := CASE request.method WHEN 'search' THEN 'content' ELSE request.method END;
    customer_id text := request.given_customer_id;
    candidates recsys._candidate[];
BEGIN
    CASE request.method
        WHEN 'user_based' THEN
            candidates := recsys._get_user_based_candidates(customer_id, request.given_category);
        WHEN 'cluster' THEN
            IF NOT EXISTS (SELECT FROM recsys._segment_items) THEN
                RAISE WARNING 'There are no segments yet. Run: SELECT recsys.build_segments()';
            END IF;
            candidates := ARRAY(
                SELECT ROW(item_id, NULL, sum(strength * share))::recsys._candidate
                FROM recsys.customer_segments(customer_id, (recsys._get_settings()).segment_matches)
                INNER JOIN recsys._segment_items USING (segment)
                GROUP BY item_id
                ORDER BY sum(strength * share) DESC, item_id
            );
        WHEN 'popular' THEN
            request.seeds := '{}';  -- Otherwise the best sellers of the customer's category would come first.
        WHEN 'search', 'all_time' THEN
            NULL;
        WHEN 'none' THEN
            RETURN;
    END CASE;

    request.method := NULL;
    RETURN QUERY
    SELECT * FROM recsys._generate_list(request, ARRAY[source, 'nearby', 'popular', 'catalogue'], candidates);
END;
$$;

COMMENT ON FUNCTION recsys._generate_baseline_list IS 'Internal: the list by the baseline method in request.method.';

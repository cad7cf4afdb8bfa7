CREATE OR REPLACE FUNCTION recsys._aggregate_impressions(since timestamptz, until timestamptz, only_placement text)
RETURNS TABLE (
    customer_id text, placement text, first_shown_at timestamptz, impression_count bigint, nonempty_count bigint,
    click_count bigint, was_merged boolean
)
LANGUAGE plpgsql STABLE ROWS 100000
-- Forces an index-only scan of impressions_by_customer. A hash aggregate over the table is three times slower.
SET enable_seqscan = off
SET enable_hashagg = off
SET random_page_cost = 1
AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT customer_id, placement, min(shown_at), count(*), count(*) FILTER (WHERE items > 0), sum(clicks),
        count(shown_to) > 0
    FROM recsys.impressions
    WHERE shown_at BETWEEN since AND until AND (only_placement IS NULL OR placement = only_placement)
    GROUP BY customer_id, placement;
END;
$$;

COMMENT ON FUNCTION recsys._aggregate_impressions IS 'Internal: counts impressions by customer and placement.';

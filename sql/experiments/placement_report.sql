CREATE OR REPLACE FUNCTION recsys._resolve_report_start(since timestamptz)
RETURNS timestamptz
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT coalesce(since, (SELECT max(shown_at) FROM recsys.impressions WHERE shown_at <= now()) - interval '30 days')
$$;

COMMENT ON FUNCTION recsys._resolve_report_start IS 'Internal: returns since, or 30 days before the last impression.';

-- Last-click attribution with a 7-day window. It is not a lift, because many sales would have happened anyway.
CREATE OR REPLACE FUNCTION recsys.placement_revenue(since timestamptz DEFAULT NULL)
RETURNS TABLE (placement text, currency text, attributed_purchases bigint, attributed_revenue numeric)
LANGUAGE plpgsql STABLE
%(plan_for_hash_joins)s
SET plan_cache_mode = force_custom_plan  -- The best plan depends on the time range.
SET work_mem = '256MB'
AS $$
#variable_conflict use_column
BEGIN
    since := recsys._resolve_report_start(since);
    RETURN QUERY
    WITH clicked AS MATERIALIZED (
        SELECT placement, customer_id, clicked_at, coalesce(group_id, item_id) AS product_id
        FROM (
            SELECT placement, customer_id, unnest(clicked_at) AS clicked_at, unnest(clicked_item_ids) AS item_id
            FROM recsys.impressions WHERE shown_at >= since AND clicked_at IS NOT NULL
        ) AS click
        LEFT JOIN recsys.items USING (item_id)
    ),

    sale_lines AS MATERIALIZED (
        SELECT customer_id, coalesce(group_id, item_id) AS product_id, sold_at, sold_until, units, amount, currency
        FROM recsys._net_sale_lines LEFT JOIN recsys.items USING (item_id)
        WHERE sold_at >= since
            AND (customer_id, coalesce(group_id, item_id)) IN (SELECT customer_id, product_id FROM clicked)
    ),

    -- A NULL currency joins the only named one. Beside several, it is a group of its own.
    sales AS (
        SELECT customer_id, product_id, sold_at, sold_until,
            coalesce(currency, (SELECT min(currency) FROM sale_lines HAVING min(currency) = max(currency))) AS currency,
            sum(amount) AS amount
        FROM sale_lines
        GROUP BY 1, 2, 3, 4, 5
        HAVING sum(units) > 0
    )

    SELECT placement, currency, count(*), CASE WHEN count(amount) > 0.95 * count(*) THEN sum(amount) END
    FROM (
        SELECT DISTINCT ON (customer_id, product_id, sold_at, currency) placement, currency, amount
        FROM sales INNER JOIN clicked USING (customer_id, product_id)
        WHERE sold_until >= clicked_at AND sold_at <= clicked_at + interval '7 days'
        ORDER BY customer_id, product_id, sold_at, currency, clicked_at DESC, placement
    ) AS sale
    GROUP BY placement, currency
    ORDER BY placement, currency;
END;
$$;

COMMENT ON FUNCTION recsys.placement_revenue IS
'Returns each placement''s attributed sales from since, by currency. NULL is the last 30 days of data.';

CREATE OR REPLACE FUNCTION recsys.placement_report(since timestamptz DEFAULT NULL)
RETURNS TABLE (
    placement text, impressions bigint, customers bigint, clicks bigint, click_through double precision,
    attributed_purchases bigint, attributed_revenue numeric
)
LANGUAGE plpgsql STABLE
%(plan_for_hash_joins)s
SET plan_cache_mode = force_custom_plan  -- The best plan depends on the time range.
SET work_mem = '256MB'
AS $$
#variable_conflict use_column
BEGIN
    since := recsys._resolve_report_start(since);
    RETURN QUERY
    WITH shown AS (
        SELECT placement COLLATE "C", sum(nonempty_count) AS impressions, count(customer_id) AS customers,
            sum(click_count) AS clicks
        FROM recsys._aggregate_impressions(since, 'infinity', NULL) WHERE nonempty_count > 0
        GROUP BY 1
    ),

    revenues AS (SELECT * FROM recsys.placement_revenue(since)),

    attributed AS (
        SELECT placement, sum(attributed_purchases)::bigint AS purchase_count,
            sum(attributed_revenue) FILTER (
                WHERE (SELECT count(DISTINCT coalesce(currency, '')) FROM revenues) = 1
            ) AS revenue
        FROM revenues
        GROUP BY placement
    )

    SELECT placement, impressions::bigint, customers, clicks::bigint, clicks::float8 / impressions::float8,
        coalesce(purchase_count, 0), revenue
    FROM shown LEFT JOIN attributed USING (placement)
    ORDER BY impressions DESC, placement;
END;
$$;

COMMENT ON FUNCTION recsys.placement_report IS
'Returns each placement''s impressions, clicks and attributed sales from since. NULL is the last 30 days of data.';

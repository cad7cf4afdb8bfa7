-- Exact counts from purchases, whereas the model's counts are sampled and windowed. Variants count as one product,
-- and each guest order counts as one customer.

CREATE OR REPLACE FUNCTION recsys._read_latest_sales(item_ids text[], max_lines integer)
RETURNS SETOF recsys.purchases
LANGUAGE sql STABLE ROWS 100
AS $$
    SELECT line.* FROM unnest(item_ids) AS id
    CROSS JOIN LATERAL (
        SELECT * FROM recsys.purchases WHERE item_id = id COLLATE "C" AND quantity > 0
        ORDER BY purchased_at DESC
        LIMIT max_lines
    ) AS line
    LIMIT max_lines
$$;

COMMENT ON FUNCTION recsys._read_latest_sales IS 'Internal: up to max_lines recent purchases of item_ids.';

CREATE OR REPLACE FUNCTION recsys._has_more_lines_than(item_ids text[], line_count integer)
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT EXISTS (SELECT FROM recsys.purchases WHERE item_id = ANY(item_ids) OFFSET line_count)
$$;

COMMENT ON FUNCTION recsys._has_more_lines_than IS
'Internal: whether item_ids have more than line_count order lines. Uses an index-only scan.';

-- Scans the lines of the outer product. If the inner one has over max_lines lines, it is probed once per buyer.
-- If both have, only the outer product's latest lines are sampled, and the counts are lower bounds.
CREATE OR REPLACE FUNCTION recsys._count_shared_buyers(
    first_id text, second_id text, OUT customer_count bigint, OUT same_order_count bigint, OUT is_exact boolean
)
LANGUAGE plpgsql STABLE
%(plan_for_requests)s
AS $$
DECLARE
    max_lines constant integer := 2500;
    sample_size constant integer := 500;
    outer_ids text[] := recsys._list_aliases(first_id);
    inner_ids text[] := recsys._list_aliases(second_id);
    is_inner_large boolean := recsys._has_more_lines_than(inner_ids, max_lines);
BEGIN
    IF NOT is_inner_large AND recsys._has_more_lines_than(outer_ids, max_lines) THEN
        SELECT inner_ids, outer_ids, TRUE INTO outer_ids, inner_ids, is_inner_large;
    END IF;
    is_exact := NOT recsys._has_more_lines_than(outer_ids, max_lines);

    WITH outer_lines AS MATERIALIZED (
        SELECT customer_id, source, order_id
        FROM recsys._read_latest_sales(outer_ids, CASE WHEN is_exact THEN max_lines ELSE sample_size END)
    ),

    -- product_bit is 1 for the outer product and 2 for the inner one, so bit_or is 3 for both.
    all_lines AS (
        SELECT *, 1 AS product_bit FROM outer_lines
        UNION ALL
        SELECT customer_id, source, order_id, 2 FROM recsys._read_latest_sales(inner_ids, max_lines)
        WHERE NOT is_inner_large
        UNION ALL
        SELECT line.*, 2
        FROM unnest(
            recsys._expand_id_spellings(ARRAY(SELECT DISTINCT customer_id FROM outer_lines WHERE is_inner_large))
        ) AS buyer (customer_id)
        CROSS JOIN LATERAL (
            SELECT customer_id, source, order_id FROM unnest(inner_ids) AS id, recsys.purchases
            WHERE (customer_id, item_id) = (buyer.customer_id, id) AND quantity > 0
        ) AS line
        UNION ALL
        SELECT NULL, source, order_id, 2
        FROM (SELECT DISTINCT order_id FROM outer_lines WHERE is_inner_large AND customer_id IS NULL) AS guest_order
        INNER JOIN recsys.purchases USING (order_id)
        WHERE (customer_id IS NULL AND item_id = ANY(inner_ids) AND quantity > 0) IS TRUE
    ),

    orders AS (
        SELECT recsys._hash_buyer(customer_id, recsys._make_order_key(source, order_id)) AS buyer,
            bit_or(product_bit) AS product_mask, recsys._hash_order(source, order_id) IS NOT NULL AS has_order_id
        FROM all_lines
        GROUP BY 1, recsys._hash_order(source, order_id)
    )

    SELECT count(*), count(*) FILTER (WHERE has_same_order) INTO customer_count, same_order_count
    FROM (
        SELECT bool_or(product_mask = 3 AND has_order_id) AS has_same_order FROM orders
        WHERE buyer IS NOT NULL GROUP BY buyer HAVING bit_or(product_mask) = 3
    ) AS shared_buyers;
END;
$$;

COMMENT ON FUNCTION recsys._count_shared_buyers IS
'Internal: counts the customers who bought both first_id and second_id, and those who did so in one order.';

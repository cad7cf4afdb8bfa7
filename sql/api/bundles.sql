CREATE OR REPLACE FUNCTION recsys._filter_bundle_items(request recsys._list_request, candidates recsys._candidate[])
RETURNS recsys._list_entry[]
LANGUAGE sql STABLE PARALLEL SAFE
%(plan_for_requests)s
SET enable_nestloop = on  -- bundles disables nested loops and sorts, and the filter needs both.
SET enable_sort = on
RETURN recsys._filter_next_candidates(request, 'together', candidates, 0, NULL);

COMMENT ON FUNCTION recsys._filter_bundle_items IS 'Internal: filters candidates under the request planner profile.';

-- The model only supplies candidate pairs. The statistics are exact counts from purchases.
CREATE OR REPLACE FUNCTION recsys.bundles(n integer DEFAULT 10)
RETURNS TABLE (
    item_id text, other_item_id text, orders bigint, support double precision, confidence double precision,
    lift double precision
)
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
SET work_mem = '128MB'
SET enable_nestloop = off  -- Row estimates for the CTEs are poor, and a nested loop over them takes quadratic time.
SET enable_sort = off  -- Groups the purchases by hashing instead of sorting them all.
SET jit = off
AS $$
#variable_conflict use_column
DECLARE
    request recsys._list_request := recsys._build_request(NULL, NULL, n);
    min_shared integer := (recsys._get_settings()).min_shared;
BEGIN
    RETURN QUERY
    WITH top_pairs AS MATERIALIZED (
        SELECT least(stats.product_no, pair.product_no) AS left_no,
            greatest(stats.product_no, pair.product_no) AS right_no
        FROM (
            SELECT product_id, unnest(neighbours) AS product_no, unnest(shared_customers) AS shared_count
            FROM recsys._neighbours WHERE scope = 'order'
            ORDER BY 3 DESC, 1, 2
            LIMIT 2000 + 20 * n
        ) AS pair
        INNER JOIN recsys._product_stats AS stats USING (product_id)
        GROUP BY 1, 2
    ),

    eligible_products AS MATERIALIZED (
        SELECT product_no, item_id FROM unnest(recsys._filter_bundle_items(request, ARRAY(
            SELECT ROW(NULL, product_no, 1)::recsys._candidate
            FROM (SELECT left_no FROM top_pairs UNION SELECT right_no FROM top_pairs) AS product (product_no)
        )))
    ),

    order_lines AS MATERIALIZED (
        SELECT recsys._hash_buyer(customer_id, recsys._make_order_key(source, order_id)) AS buyer_hash,
            recsys._hash_order(source, order_id) AS order_hash, product_no
        FROM recsys.purchases
        LEFT JOIN (
            SELECT item_stats.item_id, product_no
            FROM recsys.item_stats INNER JOIN recsys._product_stats USING (product_id)
            INNER JOIN eligible_products USING (product_no)
        ) AS eligible_items USING (item_id)
        WHERE quantity > 0 AND order_id IS NOT NULL
            AND item_id NOT IN (SELECT item_id FROM recsys._charges)
        GROUP BY 1, 2, 3
    ),

    product_orders AS MATERIALIZED (
        SELECT product_no, item_id, count(*)::float8 AS orders,
            array_agg(order_hash) AS order_hashes, array_agg(buyer_hash) AS buyer_hashes
        FROM order_lines INNER JOIN eligible_products USING (product_no)
        GROUP BY product_no, item_id
    ),

    blocked_pairs AS MATERIALIZED (
        SELECT left_id COLLATE "C", right_id COLLATE "C"
        FROM (
            SELECT left_id, unnest(recsys._list_aliases(for_item_id)) AS right_id
            FROM (
                SELECT unnest(recsys._list_aliases(item_id)) AS left_id, for_item_id FROM recsys._active_rules
                WHERE action = 'block' AND for_item_id IS NOT NULL
            ) AS rule
        ) AS pair
    ),

    pair_counts AS (
        SELECT antecedent.item_id, consequent.item_id AS other_item_id, overlap.orders,
            antecedent.orders AS antecedent_orders, totals.orders AS total_orders,
            antecedent.orders * consequent.orders / totals.orders AS expected_orders
        FROM (SELECT left_no, right_no FROM top_pairs UNION ALL SELECT right_no, left_no FROM top_pairs) AS pair
        INNER JOIN product_orders AS antecedent ON antecedent.product_no = left_no
        INNER JOIN product_orders AS consequent ON consequent.product_no = right_no
        CROSS JOIN (
            SELECT count(*)::float8 AS orders
            FROM (SELECT DISTINCT buyer_hash, order_hash FROM order_lines) AS distinct_orders
        ) AS totals
        CROSS JOIN LATERAL (
            SELECT count(*) AS orders, count(DISTINCT buyer_hash) AS customers
            FROM (
                SELECT unnest(antecedent.buyer_hashes) AS buyer_hash, unnest(antecedent.order_hashes)
                INTERSECT
                SELECT unnest(consequent.buyer_hashes), unnest(consequent.order_hashes)
            ) AS shared_orders
        ) AS overlap
        WHERE (antecedent.orders, antecedent.item_id) < (consequent.orders, consequent.item_id)
            AND customers >= min_shared
            AND (antecedent.item_id, consequent.item_id) NOT IN (TABLE blocked_pairs)
            AND (consequent.item_id, antecedent.item_id) NOT IN (TABLE blocked_pairs)
    )

    SELECT item_id, other_item_id, orders, orders / total_orders, orders / antecedent_orders, orders / expected_orders
    FROM pair_counts
    ORDER BY recsys._compute_log_likelihood_ratio(orders, expected_orders) DESC, orders DESC, item_id, other_item_id
    LIMIT n;
END;
$$;

COMMENT ON FUNCTION recsys.bundles IS
'The n pairs of items whose shared orders most exceed the expected count. item_id is the one with fewer orders.';

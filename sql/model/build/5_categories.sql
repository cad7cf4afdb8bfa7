-- Step 5. Finds categories that sell together, such as pasta and sauce, even where no pair of their products is common.
-- It samples each category's purchases, so the cost grows with the categories and not with the orders.

CREATE OR REPLACE FUNCTION recsys._find_category_pairs(config recsys.settings, part integer, part_count integer)
RETURNS void
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
-- Each product's category must be an index lookup. A merge join could scan the index of items for each product.
SET enable_mergejoin = off
AS $$
DECLARE
    scopes recsys._scope[] := recsys._get_chunk_scopes();
    chunk_scope recsys._scope;
    radius integer := least(config.pair_window, 10);
    sample_size constant integer := 400;
    facets text[];  -- By category_no.
    pair_shares real[];  -- By category_no.
    category_nos integer[];  -- By product_no, with 0 for no category.
    sample_rates real[];  -- By product_no.
BEGIN
    IF NOT EXISTS (SELECT FROM recsys.items WHERE category <> '') THEN
        RETURN;
    END IF;

    FOREACH chunk_scope IN ARRAY CASE part_count WHEN 1 THEN scopes ELSE scopes[part:part] END LOOP
        WITH categorized AS MATERIALIZED (
            SELECT *, sum(occurrences) OVER by_facet AS sales, sum(pair_count) OVER by_facet AS category_pair_count,
                CASE WHEN facet IS NULL THEN 0 ELSE dense_rank() OVER (ORDER BY facet) END AS category_no
            FROM (
                SELECT *, (
                    SELECT recsys._make_category_facet(items.category) COLLATE "C"
                    FROM recsys._item_numbers INNER JOIN recsys.items USING (item_id)
                    WHERE product_no = norm.product_no AND item_id = product_id
                ) AS facet
                FROM recsys._list_dense_norms(chunk_scope) AS norm
                OFFSET 0
            ) AS product
            WINDOW by_facet AS (ORDER BY facet RANGE CURRENT ROW)
        )

        SELECT
            array_agg(facet ORDER BY category_no), array_agg(pair_share ORDER BY category_no),
            ARRAY(SELECT category_no FROM categorized ORDER BY product_no),
            ARRAY(SELECT sign(category_no) * sample_size / greatest(sales, 1) FROM categorized ORDER BY product_no)
        INTO facets, pair_shares, category_nos, sample_rates
        FROM (
            SELECT DISTINCT category_no, facet,
                category_pair_count / (SELECT greatest(sum(pair_count), 1e-30) FROM categorized) AS pair_share
            FROM categorized WHERE category_no > 0
        ) AS category;

        INSERT INTO recsys._staged_categories (scope, lift, shared_customers, facet, other_facet)
        SELECT chunk_scope, lift, shared, facets[sample.category_no], facets[other_no]
        FROM (
            SELECT category_nos[product_no] AS category_no, array_agg(tid) AS chunks, array_agg(index) AS indexes
            FROM (
                SELECT ctid AS tid, buyer # chunk AS key, unnest(products[first_index:last_index]) AS product_no,
                    generate_series(first_index, last_index) AS index
                FROM recsys._chunks WHERE scope = chunk_scope AND cardinality(products) > 1
            ) AS occurrence
            WHERE hashint8(key # index) & 1048575 < 1048576 * sample_rates[product_no]
            GROUP BY 1
        ) AS sample
        CROSS JOIN LATERAL (
            SELECT other_no, shared, observed / expected AS lift
            FROM (
                -- observed is reduced by 1.5 standard errors, so a pair needs at least three customers.
                SELECT category_nos[neighbour] AS other_no, count(DISTINCT buyer) AS shared,
                    sum(weight) * (1 - 1.5 / sqrt(count(DISTINCT buyer))) AS observed,
                    sum(sum(weight)) OVER () * pair_shares[category_nos[neighbour]] AS expected
                FROM (SELECT unnest(sample.chunks) AS tid, unnest(sample.indexes) AS index) AS sampled
                CROSS JOIN LATERAL (
                    SELECT buyer, weight,
                        unnest(products[index - radius:index - 1] || products[index + 1:index + radius]) AS neighbour,
                        unnest(interests[index - radius:index - 1] || interests[index + 1:index + radius]) AS interest
                    FROM recsys._chunks WHERE ctid = tid AND (interests[index] < 0) IS NOT TRUE
                ) AS chunk
                WHERE (interest < 0) IS NOT TRUE
                GROUP BY 1
            ) AS pair
            WHERE shared >= config.min_shared AND observed > expected AND expected > 0
            ORDER BY (observed - expected) / sqrt(expected) DESC, other_no
            LIMIT 10
        ) AS top_pairs;
    END LOOP;
END;
$$;

COMMENT ON FUNCTION recsys._find_category_pairs IS 'Internal: step 5. Each part is one scope, unless part_count is 1.';

-- Only a rebuild recomputes category pairs. To uphold min_shared until then, a refresh subtracts each buyer who
-- has lost a product of either category, through an erasure, a merge or a return.
CREATE OR REPLACE FUNCTION recsys._update_category_pair_counts(changed_chunks recsys._chunks[])
RETURNS void
LANGUAGE sql
AS $$
    WITH removed AS MATERIALIZED (
        SELECT DISTINCT scope, buyer, category_facet
        FROM (
            SELECT scope, buyer, unnest(products[first_index:last_index]) FROM unnest(changed_chunks) WHERE weight < 0
            EXCEPT
            SELECT scope, buyer, unnest(products[first_index:last_index]) FROM unnest(changed_chunks) WHERE weight > 0
        ) AS occurrence (scope, buyer, product_no)
        INNER JOIN recsys._product_stats USING (product_no)
    )

    UPDATE recsys._category_lifts AS pair SET shared_customers = shared_customers - (
        SELECT count(DISTINCT buyer) FROM removed WHERE scope = pair.scope AND category_facet IN (facet, other_facet)
    )
    WHERE EXISTS (TABLE removed)
        AND (facet IN (SELECT category_facet FROM removed) OR other_facet IN (SELECT category_facet FROM removed))
$$;

COMMENT ON FUNCTION recsys._update_category_pair_counts IS 'Internal: lowers shared_customers in _category_lifts.';

-- Step 7, in the publishing transaction. Writes the lists: as arrays for requests, and as rows for analysts.

CREATE OR REPLACE VIEW recsys._pairs AS
SELECT
    pair.scope, pair.item_id, product.product_id AS similar_item_id, pair.score, pair.shared_customers,
    coalesce(pair.trend_score / pair.score, recsys._compute_momentum(
        product.recent, product.dated_buyers, product.trend_significance,
        (SELECT totals FROM recsys._model_stats AS totals)
    )) AS trend
FROM (
    SELECT
        scope, product_id AS item_id, unnest(neighbours) AS product_no, unnest(scores) AS score,
        unnest(shared_customers) AS shared_customers, unnest(trend_scores) AS trend_score
    FROM recsys._neighbours
) AS pair
INNER JOIN recsys._product_stats AS product USING (product_no);

COMMENT ON VIEW recsys._pairs IS 'Internal: the published lists, with a row for each pair.';

CREATE OR REPLACE VIEW recsys.together_items AS
SELECT item_id, similar_item_id, score, shared_customers, trend FROM recsys._pairs
WHERE scope = 'order';

COMMENT ON VIEW recsys.together_items IS 'Like similar_items, for pairs within one order.';
COMMENT ON COLUMN recsys.together_items.item_id IS 'The item whose list this is: for variants, their product_id.';
COMMENT ON COLUMN recsys.together_items.similar_item_id IS 'A neighbour of item_id.';
COMMENT ON COLUMN recsys.together_items.score IS 'The cosine over orders. Always positive.';
COMMENT ON COLUMN recsys.together_items.shared_customers IS 'The number of customers with both items in one order.';
COMMENT ON COLUMN recsys.together_items.trend IS 'The neighbour''s momentum, by which carts multiply score.';

-- A refresh passes the dirty product_ids, whose lists are replaced. A rebuild passes NULL.
CREATE OR REPLACE FUNCTION recsys._publish_lists(config recsys.settings, product_ids text[])
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    totals recsys._model_stats := (SELECT _model_stats FROM recsys._model_stats);
    all_trends real[] := CASE WHEN product_ids IS NULL THEN ARRAY(
        SELECT coalesce(recsys._compute_trend(_product_stats, totals, config), 1)
        FROM recsys._list_dense_norms('customer') LEFT JOIN recsys._product_stats USING (product_no)
        ORDER BY product_no
    ) END;
BEGIN
    DELETE FROM recsys._neighbours WHERE product_ids IS NULL OR product_id = ANY(product_ids);

    INSERT INTO recsys._neighbours (scope, chance, product_id, neighbours, scores, shared_customers, trend_scores)
    SELECT scope, coalesce(chance, 0), product_id, neighbours, scores, shared_customers, CASE WHEN scope <> 'order' THEN
        ARRAY(
            SELECT coalesce(
                score * all_trends[neighbour],
                CASE WHEN (old_list).scores[old_index] = score THEN (old_list).trend_scores[old_index] END,
                score * (
                    SELECT recsys._compute_trend(_product_stats, totals, config)
                    FROM recsys._product_stats WHERE product_no = neighbour
                ),
                score
            )
            FROM (
                SELECT *, recsys._find_sorted_index(neighbour, (old_list).neighbours) AS old_index
                FROM (SELECT unnest(neighbours) AS neighbour, unnest(scores) AS score) AS pair
            ) AS pair
        )
    END
    FROM recsys._staged_lists AS list
    CROSS JOIN LATERAL (
        -- old_list exists if the product is not dirty, but one of its pairs changed. The others keep their trends.
        SELECT product_id, pair_count / total / sqrt(norm) AS chance, (
            SELECT _neighbours FROM recsys._neighbours
            WHERE product_ids IS NOT NULL AND scope = list.scope AND product_id = _product_stats.product_id
        ) AS old_list
        FROM recsys._product_stats, recsys._get_scope_stats(_product_stats, list.scope, totals)
        WHERE product_no = list.product_no
        OFFSET 0
    ) AS product
    ORDER BY product_no, scope
    ON CONFLICT (product_id, scope) DO UPDATE SET (neighbours, scores, shared_customers, trend_scores)
        = (excluded.neighbours, excluded.scores, excluded.shared_customers, excluded.trend_scores);
END;
$$;

COMMENT ON FUNCTION recsys._publish_lists IS 'Internal: copies _staged_lists to _neighbours, and adds trend_scores.';

-- Most pairs are unchanged between builds, so only the differences are written. NULL product_ids means all.
CREATE OR REPLACE FUNCTION recsys._publish_similar_items(product_ids text[])
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF product_ids IS NULL THEN
        ANALYZE (SKIP_LOCKED) recsys._neighbours (scope), recsys._product_stats (product_no);
    END IF;

    WITH differences AS MATERIALIZED (
        SELECT stored.tid, latest.*
        FROM (
            SELECT ctid AS tid, * FROM recsys.similar_items WHERE product_ids IS NULL OR item_id = ANY(product_ids)
        ) AS stored
        FULL JOIN (
            SELECT item_id, similar_item_id, score, shared_customers, trend FROM recsys._pairs
            WHERE scope = 'customer' AND (product_ids IS NULL OR item_id = ANY(product_ids))
        ) AS latest USING (item_id, similar_item_id)
        WHERE (stored.score, stored.shared_customers, stored.trend)
            IS DISTINCT FROM (latest.score, latest.shared_customers, latest.trend)
    ),

    deleted AS (
        DELETE FROM recsys.similar_items WHERE ctid = ANY(ARRAY(SELECT tid FROM differences WHERE score IS NULL))
    ),

    updated AS (
        UPDATE recsys.similar_items
        SET score = latest.score, shared_customers = latest.shared_customers, trend = latest.trend
        FROM differences AS latest
        WHERE similar_items.ctid = latest.tid AND latest.score IS NOT NULL
    )

    INSERT INTO recsys.similar_items (item_id, similar_item_id, score, shared_customers, trend)
    SELECT item_id, similar_item_id, score, shared_customers, trend FROM differences WHERE tid IS NULL;
END;
$$;

COMMENT ON FUNCTION recsys._publish_similar_items IS 'Internal: updates similar_items to match _neighbours.';

-- An alternative has a similar title or the same category, and a similar price. An item that shares orders with the
-- seed, but few title words, is a complement and is penalized.
CREATE OR REPLACE FUNCTION recsys._score_alternatives(seed recsys._seed)
RETURNS SETOF recsys._contribution
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    seed_item recsys.items := (SELECT item FROM recsys._lookup_item(seed.item_id) AS item);
    seed_facet text := recsys._make_category_facet(seed_item.category);
    seed_title recsys._title :=
        recsys._compute_title_weights(ARRAY(SELECT * FROM recsys._tokenize_title(seed_item.title)));
    order_pairs recsys._neighbours :=
        (SELECT _neighbours FROM recsys._neighbours WHERE product_id = seed.product_id AND scope = 'order');
    complements recsys._seed[] := ARRAY(
        SELECT ROW(NULL, product_id, score / sum(score) OVER ())::recsys._seed
        FROM (
            SELECT * FROM unnest(order_pairs.neighbours, order_pairs.scores) AS pair (product_no, score)
            ORDER BY score DESC, product_no
            LIMIT 10
        ) AS top_pairs
        INNER JOIN recsys._product_stats USING (product_no)
    );
BEGIN
    RETURN QUERY
    WITH candidates AS (
        SELECT id COLLATE "C", max(indirect_score) AS indirect_score
        FROM (
            SELECT item_id, 0 FROM recsys._find_similar_titles(seed_title, 80)
            UNION ALL
            SELECT item_id, 0 FROM recsys._read_top_items(seed_facet, 100)
            UNION ALL
            -- Products bought with the seed's complements but not with the seed: the only signal without a catalogue.
            SELECT product_id,
                CASE WHEN recsys._find_sorted_index(product_no, order_pairs.neighbours) IS NULL THEN score ELSE 0 END
            FROM recsys._find_second_neighbours('order', complements, 30)
            INNER JOIN recsys._product_stats USING (product_no)
        ) AS candidate (id, indirect_score)
        GROUP BY 1
    ),

    features AS (
        SELECT
            id, product_no, indirect_score, title_similarity, coalesce(product.buyers, 0) AS buyers,
            recsys._make_category_facet(item.category) = seed_facet AS is_same_category,
            coalesce(order_pairs.scores[recsys._find_sorted_index(product_no, order_pairs.neighbours)], 0) AS cosine,
            CASE WHEN item.price > 0 AND seed_item.price > 0
                THEN (least(item.price, seed_item.price) / greatest(item.price, seed_item.price))::float8 ELSE 1
            END AS price_ratio
        FROM candidates
        LEFT JOIN LATERAL recsys._lookup_item(id) AS item ON TRUE
        LEFT JOIN LATERAL (SELECT * FROM recsys._product_stats WHERE product_id = id LIMIT 1) AS product ON TRUE
        CROSS JOIN LATERAL (SELECT ARRAY(SELECT * FROM recsys._tokenize_title(item.title)) OFFSET 0) AS tokens (words)
        CROSS JOIN LATERAL recsys._compute_title_similarity(seed_title, tokens.words)
        OFFSET 0
    )

    SELECT
        seed.item_id, id, product_no,
        seed.weight * price_ratio ^ 0.25 * (1 + buyers) ^ 0.05::float8 * CASE is_same_category
            WHEN TRUE THEN title_similarity + 0.2 * indirect_score + 0.3
            -- An accessory's title often contains the whole title of the product that it is for.
            WHEN FALSE THEN (title_similarity / 2 + 0.2 * indirect_score) / (1 + 10 * cosine)
            ELSE (title_similarity + 0.2 * indirect_score) / (1 + 10 * cosine * (1 - title_similarity) ^ 4)
        END,
        'alternative'
    FROM features;
END;
$$;

COMMENT ON FUNCTION recsys._score_alternatives IS 'Internal: scores the substitutes for seed.';

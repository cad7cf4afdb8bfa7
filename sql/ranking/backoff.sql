-- Backoff candidates for a product with few pairs: from related categories, similar titles and neighbours of
-- neighbours. evidence.sql scores them.

CREATE OR REPLACE FUNCTION recsys._find_similar_titles(title recsys._title, max_count integer)
RETURNS TABLE (item_id text)
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT item_id
    FROM (
        SELECT * FROM unnest(title.words, title.shares) AS title_word (word, share) ORDER BY share DESC, word LIMIT 6
    ) AS rarest_words
    CROSS JOIN LATERAL recsys._read_top_items(recsys._make_facet('word', word), 50)
    GROUP BY item_id
    ORDER BY sum(share) DESC, max(popularity) DESC, item_id
    LIMIT max_count
$$;

COMMENT ON FUNCTION recsys._find_similar_titles IS 'Internal: the best sellers that share the rarest words of title.';

CREATE OR REPLACE FUNCTION recsys._find_backoff_products(category_lifts recsys._category_lifts[], title recsys._title)
RETURNS TABLE (product_no integer)
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT (SELECT product_no FROM recsys._product_stats WHERE product_id = item_id COLLATE "C" LIMIT 1)
    FROM (
        SELECT top_item.item_id FROM unnest(category_lifts[:5]), recsys._read_top_items(other_facet, 8) AS top_item
        UNION ALL
        SELECT item_id FROM recsys._find_similar_titles(title, 20)
    ) AS candidate
$$;

COMMENT ON FUNCTION recsys._find_backoff_products IS 'Internal: best sellers in related categories or similar titles.';

CREATE OR REPLACE FUNCTION recsys._find_second_neighbours(scope recsys._scope, seeds recsys._seed[], max_count integer)
RETURNS TABLE (product_no integer, score double precision)
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT product_no, sum(weight * score)
    FROM (
        SELECT unnest(neighbours) AS product_no, unnest(scores) AS score, weight
        FROM unnest(seeds) AS seed
        INNER JOIN recsys._neighbours
            ON _neighbours.product_id = seed.product_id AND _neighbours.scope = _find_second_neighbours.scope
    ) AS pair
    GROUP BY product_no
    ORDER BY 2 DESC, product_no
    LIMIT max_count
$$;

COMMENT ON FUNCTION recsys._find_second_neighbours IS 'Internal: the second hop: the top neighbours of seeds in scope.';

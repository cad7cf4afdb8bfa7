-- Item-to-item collaborative filtering (Linden, Smith and York, 2003), in two queries.
--
-- Under the "paper" preset, the rebuild and recommend return the same results, which test_paper.py checks.
-- model/build/4_pairs.sql and ranking/2_scores.sql are the optimized implementations.

-- name: similar_items
-- Each item is a vector, with a dimension for each buyer. The similarity of two items is their cosine.
WITH bought AS (
    SELECT coalesce(customer_id, guest) AS buyer, item_id, interest FROM recsys.interests
    WHERE interest <> 0
),

norms AS (
    SELECT item_id, sqrt(sum(interest ^ 2)) AS norm FROM bought
    GROUP BY item_id
)

SELECT a.item_id, b.item_id AS similar_item_id, sum(a.interest * b.interest) / (na.norm * nb.norm) AS score
FROM bought AS a
INNER JOIN bought AS b ON a.buyer = b.buyer AND a.item_id <> b.item_id
INNER JOIN norms AS na ON a.item_id = na.item_id
INNER JOIN norms AS nb ON b.item_id = nb.item_id
GROUP BY a.item_id, b.item_id, na.norm, nb.norm
HAVING sum(a.interest * b.interest) > 0;

-- name: recommend
-- Sums the scores of the neighbours of the customer's items, and excludes those items.
WITH history AS (
    SELECT item_id, interest FROM recsys.interests
    WHERE customer_id = 'ann'
)

SELECT neighbour.similar_item_id AS item_id, sum(history.interest * neighbour.score) AS score
FROM history
INNER JOIN recsys.similar_items AS neighbour USING (item_id)
WHERE neighbour.similar_item_id NOT IN (SELECT bought.item_id FROM history AS bought)
GROUP BY neighbour.similar_item_id
HAVING sum(history.interest * neighbour.score) > 0
ORDER BY score DESC, item_id ASC
LIMIT 10;

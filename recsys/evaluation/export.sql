-- These run in the source database, and select the rows for the scratch database. Customers and orders are numbered
-- by their first timestamp, so that runs are reproducible and later rows don't change the numbers of earlier ones.

-- name: configure_export
SET LOCAL work_mem = '128MB';
SET LOCAL enable_nestloop = off;
SET LOCAL jit = off;

-- name: customer_numbers
-- Each export query can use this as a CTE. The spellings of an email get one number.
SELECT customer_id, dense_rank() OVER (ORDER BY first_at NULLS FIRST, buyer) AS customer_no
FROM (
    SELECT
        customer_id,
        recsys._hash_buyer(customer_id, NULL) AS buyer,
        min(min(occurred_at)) OVER (PARTITION BY recsys._hash_buyer(customer_id, NULL)) AS first_at
    FROM (
        SELECT customer_id, purchased_at AS occurred_at FROM recsys.purchases
        UNION ALL
        SELECT customer_id, rated_at AS occurred_at FROM recsys.ratings
        UNION ALL
        SELECT customer_id, occurred_at FROM recsys.events
    ) AS interactions
    WHERE customer_id IS NOT NULL
    GROUP BY customer_id
) AS spellings;

-- name: export_purchases
WITH order_numbers AS (
    SELECT
        order_id,
        row_number() OVER (ORDER BY min(purchased_at) NULLS FIRST, recsys._hash_order(NULL, order_id)) AS order_no
    FROM recsys.purchases
    GROUP BY order_id
)

SELECT
    customer_numbers.customer_no AS customer_id, order_numbers.order_no AS order_id,
    purchases.item_id, purchases.quantity, purchases.purchased_at, purchases.source
FROM recsys.purchases
LEFT JOIN customer_numbers USING (customer_id)
LEFT JOIN order_numbers USING (order_id);

-- name: export_ratings
SELECT customer_numbers.customer_no AS customer_id, ratings.item_id, ratings.rating, ratings.rated_at, ratings.rating_id
FROM recsys.ratings INNER JOIN customer_numbers USING (customer_id);

-- name: export_events
SELECT customer_numbers.customer_no AS customer_id, events.item_id, events.kind, events.occurred_at
FROM recsys.events INNER JOIN customer_numbers USING (customer_id);

-- name: export_items
-- Includes the charges whose row was deleted.
WITH charges AS (SELECT DISTINCT item_id FROM recsys._charges)

SELECT
    item_id, items.title, items.category, items.tags, items.creator, items.group_id,
    charges.item_id IS NOT NULL AS is_charge
FROM recsys.items
FULL JOIN charges USING (item_id);

-- These run in the scratch database. The schema recsys_scratch holds all rows, and recsys only the training rows.

-- name: has_schemas
SELECT to_regnamespace('recsys') IS NOT NULL OR to_regnamespace('recsys_scratch') IS NOT NULL AS has_schemas;

-- name: create_scratch_schema
CREATE SCHEMA recsys_scratch;
CREATE UNLOGGED TABLE recsys_scratch.purchases (LIKE recsys.purchases, in_test_file boolean NOT NULL DEFAULT FALSE);
CREATE UNLOGGED TABLE recsys_scratch.ratings (LIKE recsys.ratings, in_test_file boolean NOT NULL DEFAULT FALSE);
CREATE UNLOGGED TABLE recsys_scratch.events (LIKE recsys.events);
CREATE UNLOGGED TABLE recsys_scratch.items (LIKE recsys.items, PRIMARY KEY (item_id));
CREATE UNLOGGED TABLE recsys_scratch.test_rows (customer_id text COLLATE "C", order_key text, item_id text COLLATE "C");

-- The variants of a product share one id, so that recommending any of them is a hit.
CREATE FUNCTION recsys_scratch.get_product_id(item_id text) RETURNS text
LANGUAGE sql STABLE
RETURN coalesce((
    SELECT 'group ' || items.group_id FROM recsys_scratch.items
    WHERE items.item_id = $1
), $1);

-- Returns 'train', 'test', or NULL for an unused row. The kind 'hash' is for tuning on rows without timestamps.
CREATE FUNCTION recsys_scratch.assign_subset(
    in_test_file boolean, occurred_at timestamptz, hash_key text, kind text, since timestamptz, until timestamptz
) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN CASE
    WHEN in_test_file THEN CASE WHEN kind = 'file' THEN 'test' END
    WHEN kind = 'hash' AND mod(hashtextextended(hash_key, 0), 10) = 0 THEN 'test'
    WHEN kind = 'time' AND occurred_at > until THEN NULL
    WHEN kind = 'time' AND occurred_at > since THEN 'test'
    ELSE 'train'
END;

-- name: configure_session
SET work_mem = '128MB';
SET jit = off;

-- name: drop_schemas
DROP SCHEMA IF EXISTS recsys_scratch CASCADE;
DROP SCHEMA IF EXISTS recsys CASCADE;

-- name: clear_split
TRUNCATE
    recsys.purchases, recsys.ratings, recsys.events, recsys.items, recsys._item_words, recsys._described_items,
    recsys.cancelled_orders, recsys.similar_items, recsys._neighbours, recsys._product_stats, recsys.item_stats,
    recsys._category_lifts, recsys._words, recsys.shelves, recsys.builds, recsys._model_stats,
    recsys._customer_vectors, recsys.segment_members, recsys._segment_items, recsys._item_embeddings,
    recsys._product_features, recsys_scratch.test_rows;

-- name: clear_customer_vectors
-- DELETE would leave dead rows, which slow down the methods that are timed later.
TRUNCATE recsys._customer_vectors;

-- name: save_loaded_rows
WITH saved_purchases AS (
    INSERT INTO recsys_scratch.purchases (customer_id, item_id, order_id, quantity, purchased_at, source, in_test_file)
    SELECT customer_id, item_id, order_id, quantity, purchased_at, source, %(in_test_file)s FROM recsys.purchases
),

saved_items AS (
    INSERT INTO recsys_scratch.items (item_id, title, category, other_categories, tags, creator, group_id, is_charge)
    SELECT item_id, title, category, other_categories, tags, creator, group_id, is_charge FROM recsys.items
    ON CONFLICT DO NOTHING
)

INSERT INTO recsys_scratch.ratings (customer_id, item_id, rating, rated_at, rating_id, in_test_file)
SELECT customer_id, item_id, rating, rated_at, rating_id, %(in_test_file)s FROM recsys.ratings;

-- name: time_quantiles
SELECT percentile_disc(%(quantiles)s::double precision[]) WITHIN GROUP (ORDER BY occurred_at) AS timestamps
FROM (
    SELECT purchased_at AS occurred_at, in_test_file FROM recsys_scratch.purchases
    UNION ALL
    SELECT rated_at AS occurred_at, in_test_file FROM recsys_scratch.ratings
) AS interactions
WHERE NOT in_test_file;

-- name: split_rows
WITH all_purchases AS (
    SELECT
        *,
        recsys_scratch.assign_subset(
            in_test_file, purchased_at, customer_id || item_id, %(kind)s, %(since)s, %(until)s
        ) AS subset
    FROM recsys_scratch.purchases
),

all_ratings AS (
    SELECT
        *,
        recsys_scratch.assign_subset(
            in_test_file, rated_at, customer_id || item_id, %(kind)s, %(since)s, %(until)s
        ) AS subset
    FROM recsys_scratch.ratings
),

train_purchases AS (
    INSERT INTO recsys.purchases (customer_id, item_id, order_id, quantity, purchased_at, source)
    SELECT customer_id, item_id, order_id, quantity, purchased_at, source FROM all_purchases
    WHERE subset = 'train'
    ORDER BY customer_id
    RETURNING item_id
),

train_ratings AS (
    INSERT INTO recsys.ratings (customer_id, item_id, rating, rated_at, rating_id)
    SELECT customer_id, item_id, rating, rated_at, rating_id FROM all_ratings
    WHERE subset = 'train'
    RETURNING item_id
),

train_events AS (
    INSERT INTO recsys.events (customer_id, item_id, kind, occurred_at)
    SELECT customer_id, item_id, kind, occurred_at FROM recsys_scratch.events
    WHERE occurred_at <= %(since)s
),

train_items AS (
    -- Omits current availability, and items with no training row: both would leak the test period.
    INSERT INTO recsys.items (item_id, title, category, other_categories, tags, creator, group_id, is_charge)
    SELECT item_id, title, category, other_categories, tags, creator, group_id, is_charge
    FROM recsys_scratch.items
    WHERE item_id IN (
        SELECT train_purchases.item_id FROM train_purchases
        UNION
        SELECT train_ratings.item_id FROM train_ratings
    )
)

INSERT INTO recsys_scratch.test_rows (customer_id, order_key, item_id)
SELECT purchase.customer_id, recsys._make_order_key(purchase.source, purchase.order_id) AS order_key, purchase.item_id
FROM all_purchases AS purchase
LEFT JOIN recsys_scratch.items USING (item_id)
WHERE purchase.subset = 'test' AND purchase.quantity > 0 AND items.is_charge IS NOT TRUE
UNION ALL
-- A rated item is relevant from 7 out of 10, or 4 stars out of 5.
SELECT all_ratings.customer_id, NULL AS order_key, all_ratings.item_id
FROM all_ratings, recsys.settings
WHERE
    all_ratings.subset = 'test'
    AND all_ratings.rating >= settings.rating_min + 0.699 * (settings.rating_max - settings.rating_min);

-- name: analyze_split
VACUUM (ANALYZE) recsys.purchases, recsys.ratings, recsys.events, recsys.items, recsys_scratch.test_rows;

-- name: personal_cases
-- For each customer with training rows, the products that they first bought in the test period.
WITH train AS (
    SELECT customer_id, array_agg(recsys_scratch.get_product_id(item_id)) AS product_ids
    FROM recsys.interests
    WHERE customer_id IS NOT NULL AND customer_id IN (SELECT test_rows.customer_id FROM recsys_scratch.test_rows)
    GROUP BY customer_id
),

test AS (
    SELECT customer_id, array_agg(recsys_scratch.get_product_id(item_id)) AS product_ids
    FROM recsys_scratch.test_rows
    GROUP BY customer_id
),

cases AS (
    SELECT
        train.customer_id,
        cardinality(train.product_ids) AS history_size,
        array(
            SELECT unnest(test.product_ids)
            EXCEPT
            SELECT unnest(train.product_ids)
        ) AS relevant_item_ids
    FROM train INNER JOIN test USING (customer_id)
)

SELECT customer_id AS list_input, history_size, relevant_item_ids
FROM cases
WHERE cardinality(relevant_item_ids) > 0
ORDER BY hashtextextended(customer_id, 0)
LIMIT %(max_cases)s;

-- name: cart_cases
-- Two items of each test order are the input, and its other products are relevant.
WITH order_lines AS (
    SELECT
        order_key,
        min(customer_id) AS customer_id,
        min(item_id) AS item_id,
        recsys_scratch.get_product_id(item_id) AS product_id
    FROM recsys_scratch.test_rows
    WHERE order_key IS NOT NULL
    GROUP BY order_key, product_id
),

carts AS (
    SELECT
        min(customer_id) AS customer_id,
        (array_agg(item_id ORDER BY hashtextextended(order_key || item_id, 0)))[1:2] AS list_input,
        (array_agg(product_id ORDER BY hashtextextended(order_key || item_id, 0)))[3:] AS relevant_item_ids
    FROM order_lines
    GROUP BY order_key
    HAVING count(*) > 2
    ORDER BY hashtextextended(order_key, 0)
    LIMIT %(max_cases)s
),

histories AS (
    SELECT customer_id, count(*) AS history_size
    FROM recsys.interests
    WHERE customer_id IS NOT NULL
    GROUP BY customer_id
)

SELECT carts.list_input, coalesce(histories.history_size, 0) AS history_size, carts.relevant_item_ids
FROM carts
LEFT JOIN histories USING (customer_id)
ORDER BY carts.list_input, carts.relevant_item_ids;

-- name: has_categories
SELECT count(category) > 0 AS has_categories FROM recsys.items;

-- name: products_by_popularity
SELECT recsys_scratch.get_product_id(item_id) AS product
FROM recsys.item_stats
GROUP BY product
ORDER BY sum(buyers) DESC, product ASC;

-- name: recommend
SELECT array(
    SELECT recsys_scratch.get_product_id(list.item_id)
    FROM recsys.recommend(%(list_input)s::text, %(n)s, method => %(method)s) AS list
) AS product_ids;

-- name: for_cart
SELECT array(
    SELECT recsys_scratch.get_product_id(list.item_id) FROM recsys.for_cart(%(list_input)s, n => %(n)s) AS list
) AS product_ids;

-- name: best_sellers
SELECT array(
    SELECT recsys_scratch.get_product_id(list.item_id)
    FROM recsys.best_sellers(%(n)s, exclude => %(list_input)s) AS list
) AS product_ids;

-- name: signal_meanings
SELECT signal, meaning FROM recsys._signal_meanings;

-- name: training_signals
SELECT recsys_scratch.get_product_id(product_id) AS product_id, signals
FROM recsys._get_training_signals(%(customer_id)s);

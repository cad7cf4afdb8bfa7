-- name: configure_transaction
SET LOCAL work_mem = '128MB';
SET LOCAL jit = off;

-- name: product_interests
-- The products with at least min_shared buyers, the most popular first. One buyer in sample_modulus is read.
WITH sampled AS (
    SELECT buyer, item_id COLLATE "C" AS item_id, interest FROM recsys._list_interests(merge_spellings => TRUE)
    WHERE interest > 0 AND mod(buyer, %(sample_modulus)s) = 0
),

product_keys AS MATERIALIZED (
    SELECT sold.item_id, coalesce('group ' || variant.group_id, 'item ' || sold.item_id) AS product_key
    FROM (SELECT DISTINCT item_id FROM sampled) AS sold
    LEFT JOIN LATERAL recsys._lookup_group(sold.item_id) AS variant ON TRUE
),

buyer_products AS (
    SELECT
        sampled.buyer, product_keys.product_key,
        min(sampled.item_id) AS item_id, max(sampled.interest)::real AS interest
    FROM sampled INNER JOIN product_keys USING (item_id)
    GROUP BY 1, 2
),

products AS (
    SELECT min(item_id) AS item_id, array_agg(buyer) AS buyers, array_agg(interest) AS interests
    FROM buyer_products
    GROUP BY product_key
    HAVING count(*) >= %(min_shared)s
    ORDER BY count(*) DESC, product_key ASC
    LIMIT %(max_products)s
)

SELECT
    recsys._list_aliases(products.item_id) AS item_ids,
    products.buyers,
    products.interests,
    array(
        SELECT DISTINCT feature.facet
        FROM recsys._lookup_item(products.item_id) AS item
        CROSS JOIN LATERAL recsys._list_content_facets(item) AS feature (facet)
    ) AS features
FROM products;

-- name: count_interactions
SELECT (SELECT count(*) FROM recsys.purchases) + (SELECT count(*) FROM recsys.ratings) AS interaction_count;

-- name: read_training_state
SELECT min_shared, recsys._compute_erasure_checksum() AS erasure_checksum FROM recsys.settings;

-- name: has_stale_embeddings
SELECT recsys._has_stale_embeddings() AS is_stale;

-- name: can_write
SELECT
    has_table_privilege('recsys._item_embeddings', 'DELETE')
    AND NOT current_setting('transaction_read_only')::boolean AS can_write;

-- name: clear_embeddings
LOCK recsys._item_embeddings IN SHARE ROW EXCLUSIVE MODE;
DELETE FROM recsys._item_embeddings;

-- name: copy_embeddings
COPY recsys._item_embeddings (item_id, min_shared, embedding, erasure_checksum) FROM STDIN;

-- name: publish_signals
SELECT recsys._publish_signals(min_shared) FROM recsys.settings;

-- name: store_weights
SELECT recsys._store_weights(%(weights)s);

-- name: read_weights
SELECT signal, weight FROM recsys.ranking_weights
WHERE (SELECT settings.tuned FROM recsys.settings);

-- name: store_customer_vectors
SELECT recsys.store_customer_vectors();

-- name: read_vectors
SELECT customer_id, item_id, component FROM recsys._vectors
ORDER BY customer_id, item_id;

-- name: build_segments
SELECT recsys.build_segments(%(segments)s, %(features_are_staged)s) AS segments;

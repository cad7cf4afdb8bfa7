-- Buyers are now hashed by their normalized id. An email with a capital or a non-ASCII letter may have chunks under
-- another hash, so it needs a rebuild. That makes its entries in pending redundant, and an erasure would miss them.
WITH deleted_entries AS (
    DELETE FROM recsys.pending
    WHERE customer_id LIKE '%_@_%' AND customer_id ~ '[A-Z]|[^ -~]'
    RETURNING customer_id
),

customer_ids AS (
    SELECT customer_id FROM deleted_entries
    UNION ALL
    SELECT customer_id FROM recsys.purchases
    UNION ALL
    SELECT customer_id FROM recsys.ratings
)

INSERT INTO recsys.pending (kind)
SELECT 'migration' AS kind FROM customer_ids
WHERE customer_id LIKE '%_@_%' AND customer_id ~ '[A-Z]|[^ -~]'
LIMIT 1;

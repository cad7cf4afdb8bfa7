-- name: get_titles
SELECT item_id, title FROM recsys.items
WHERE item_id = any(%(item_ids)s) AND title IS NOT NULL;

-- name: is_known_customer
SELECT exists(
    SELECT FROM recsys._customer_rows
    WHERE customer_id = recsys.customer_key(%(id)s)
) AS is_known;

-- name: is_known_item
SELECT
    EXISTS (
        SELECT FROM recsys.items
        WHERE item_id = %(id)s
    )
    OR EXISTS (
        SELECT FROM recsys.item_stats
        WHERE item_id = %(id)s
    )
    OR EXISTS (
        SELECT FROM recsys.purchases
        WHERE item_id = %(id)s
    ) AS is_known;

-- name: has_model
SELECT exists(
    SELECT FROM recsys.builds
    WHERE finished_at IS NOT NULL
) AS has_model;

-- name: grant_role
SELECT recsys.grant_role(%(role)s, %(purpose)s);

-- name: segments
SELECT segment, customers, typical_items FROM recsys.segments
ORDER BY customers DESC, segment ASC;

-- name: experiments
SELECT name, placement, control, treatment, started_at::date AS started_on, stopped_at::date AS stopped_on
FROM recsys.experiments
ORDER BY started_at DESC, name ASC;

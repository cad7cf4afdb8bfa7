-- The repository methods that are not a single call of a SQL function. A scalar return value is the column "result".

-- name: get_group_ids
SELECT item_id, group_id FROM recsys.items
WHERE item_id OPERATOR (pg_catalog.=) any(%(item_ids)s) AND group_id IS NOT NULL;

-- name: list_rules
-- Timestamps are ISO 8601 text, because the caller's connection may use a DateStyle that its driver cannot parse.
SELECT
    rule_id, action, item_id, category, for_item_id, strength, note,
    pg_catalog.to_json(starts_at)::pg_catalog.text AS starts_at,
    pg_catalog.to_json(ends_at)::pg_catalog.text AS ends_at
FROM recsys.rules
ORDER BY rule_id;

-- name: insert_rule
INSERT INTO recsys.rules (action, item_id, category, for_item_id, strength, starts_at, ends_at, note)
VALUES (%(action)s, %(item_id)s, %(category)s, %(for_item_id)s, %(strength)s, %(starts_at)s, %(ends_at)s, %(note)s)
RETURNING rule_id AS result;

-- name: delete_rule
DELETE FROM recsys.rules
WHERE rule_id OPERATOR (pg_catalog.=) %(rule_id)s
RETURNING rule_id;

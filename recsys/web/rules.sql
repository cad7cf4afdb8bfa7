-- name: count_rules
SELECT count(*) AS rule_count FROM recsys.rules;

-- name: list_rules
-- The rules that apply to item_id, or all rules if it is NULL. Ended rules come last.
-- OFFSET 0 keeps the subquery from being flattened, so _rule_states is evaluated only for the requested page.
WITH product AS (
    SELECT
        recsys._list_aliases(%(item_id)s) AS alias_ids,  -- noqa: RF02
        (SELECT item FROM recsys._lookup_item(%(item_id)s) AS item) AS item  -- noqa: RF02
),

rule_page AS (
    SELECT rules.rule_id, rules.ends_at <= now() IS TRUE AS has_ended
    FROM recsys.rules, product
    WHERE
        %(item_id)s::text IS NULL OR ARRAY[rules.item_id, rules.for_item_id] && product.alias_ids  -- noqa: RF02
        OR (
            rules.category IS NOT NULL
            AND recsys._is_in_categories(product.item, ARRAY[recsys._normalize_category(rules.category)])
        )
    ORDER BY has_ended ASC, rules.rule_id DESC
    LIMIT %(max_count)s OFFSET %(skip)s  -- noqa: RF02
)

SELECT rule_state.*
FROM rule_page
CROSS JOIN
    LATERAL (
        SELECT * FROM recsys._rule_states AS states
        WHERE states.rule_id = rule_page.rule_id  -- noqa: RF03
        OFFSET 0
    ) AS rule_state
ORDER BY rule_page.has_ended ASC, rule_page.rule_id DESC;

-- name: get_rule
SELECT *, now() AS now FROM recsys._rule_states
WHERE rule_id = %(rule_id)s;

-- name: find_duplicate_rule
SELECT rule_id FROM recsys.rules
WHERE
    (action, item_id, category, for_item_id, strength, starts_at, ends_at) IS NOT DISTINCT FROM (
        %(action)s, %(item_id)s, %(category)s, %(for_item_id)s, %(strength)s, %(starts_at)s, %(ends_at)s
    );

CREATE OR REPLACE FUNCTION recsys._is_known_item(id text)
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT EXISTS (SELECT FROM recsys._lookup_group(id)) OR EXISTS (SELECT FROM recsys.purchases WHERE item_id = id)
        OR EXISTS (SELECT FROM recsys.ratings WHERE item_id = id)
$$;

COMMENT ON FUNCTION recsys._is_known_item IS 'Internal: whether id is a current or former item or variant group.';

-- Runs the item through the same filter as the lists, and diagnoses the cause only if the filter rejects it.
CREATE OR REPLACE FUNCTION recsys._find_rule_problem(rule recsys.rules)
RETURNS text
LANGUAGE plpgsql STABLE
%(plan_for_requests)s
SET enable_bitmapscan = on
AS $$
DECLARE
    request recsys._list_request :=
        recsys._build_request(NULL, CASE rule.action WHEN 'pin' THEN ARRAY[rule.for_item_id] END);
    is_promoted boolean := rule.action IN ('pin', 'feature');
    item recsys.items := (SELECT stored FROM recsys._lookup_item(rule.item_id) AS stored);
    factor double precision :=
        recsys._compute_rule_factor(coalesce(item.item_id, rule.item_id), item, request.category_rules);
    category_key text := recsys._normalize_category(rule.category);
BEGIN
    IF rule.category IS NOT NULL THEN
        RETURN CASE
            WHEN NOT EXISTS (
                SELECT FROM recsys.shelves WHERE facets @> ARRAY[recsys._make_facet('under', category_key) COLLATE "C"]
            ) THEN 'nothing that can be shown is in this category'
            WHEN rule.action = 'block' THEN NULL
            WHEN EXISTS (
                SELECT FROM unnest(request.category_rules) AS other
                WHERE other.factor = 0 AND category_key ^@ other.category
            ) THEN 'the category is blocked'
            WHEN EXISTS (
                SELECT FROM unnest(request.category_rules) WHERE category = category_key AND rule_id > rule.rule_id
            ) THEN 'a newer rule on this category outranks it'
        END;
    ELSIF NOT recsys._is_known_item(rule.item_id)
        OR NOT recsys._is_known_item(coalesce(rule.for_item_id, rule.item_id)) THEN
        RETURN 'the shop has no product with this id';
    ELSIF rule.action = 'block' THEN
        RETURN NULL;
    ELSIF cardinality(recsys._filter_next_candidates(
        request, CASE WHEN is_promoted THEN 'pinned' ELSE 'similar' END,
        ARRAY[ROW(rule.item_id, NULL, 1)::recsys._candidate], 0, 1
    )) = 0 THEN
        RETURN CASE
            WHEN item.is_charge THEN 'the product is a charge'
            WHEN item.item_id IS NULL AND EXISTS (SELECT FROM recsys._lookup_group(rule.item_id))
                THEN 'the product was deleted'
            WHEN factor = 0 THEN 'the product is blocked'
            WHEN rule.item_id = ANY(recsys._list_aliases(rule.for_item_id)) THEN 'the two are variants of one product'
            WHEN recsys._list_aliases(rule.item_id) && request.hidden
                THEN 'the two products are blocked from each other'
            WHEN NOT item.available THEN 'the product is unavailable'
            ELSE 'the product has stopped selling, so it is hidden'
        END;
    END IF;

    RETURN CASE
        WHEN is_promoted THEN NULL
        WHEN EXISTS (
            SELECT FROM recsys._active_rules
            WHERE item_id = rule.item_id AND action IN ('boost', 'bury') AND rule_id > rule.rule_id
        ) THEN 'a newer rule on this product outranks it'
        WHEN rule.strength = 1 THEN 'its strength is 1'
        WHEN rule.action = 'boost' AND NOT EXISTS (SELECT FROM recsys._lookup_product(rule.item_id))
            THEN 'the product has not sold, so there is little to boost. Feature it instead'
    END;
END;
$$;

COMMENT ON FUNCTION recsys._find_rule_problem IS 'Internal: why an active rule has no effect, or NULL if it has one.';

-- Timestamps outside the range of Python's datetime become NULL. ends_at is exclusive, so last_day is 1 second earlier.
CREATE OR REPLACE VIEW recsys._rule_states AS
SELECT
    rules.rule_id, rules.action, rules.item_id, rules.category, rules.for_item_id, rules.strength, rules.note,
    lifecycle.state,
    coalesce(
        (SELECT item.title FROM recsys._lookup_item(rules.item_id) AS item), rules.item_id, rules.category
    ) AS subject,
    CASE
        WHEN rules.starts_at BETWEEN '0002-01-01' AND '9999-01-01' THEN rules.starts_at AT TIME ZONE 'UTC'
    END AS first_day,
    CASE
        WHEN rules.ends_at BETWEEN '0002-01-01' AND '9999-01-01'
            THEN rules.ends_at AT TIME ZONE 'UTC' - interval '1 second'
    END AS last_day,
    CASE WHEN lifecycle.state = 'active' THEN recsys._find_rule_problem(rules) END AS problem  -- noqa: RF02
FROM recsys.rules
CROSS JOIN coalesce(
    CASE WHEN rules.ends_at <= now() THEN 'ended' WHEN rules.starts_at > now() THEN 'future' END, 'active'
) AS lifecycle (state);

COMMENT ON VIEW recsys._rule_states IS 'Internal: each rule with its state and the reason it has no effect, if any.';

CALL recsys._allow('{analyst, app}', 'SELECT', '{_rule_states}');

CREATE OR REPLACE FUNCTION recsys.end_rule(rule_id bigint, ends_at timestamptz DEFAULT now())
RETURNS boolean
LANGUAGE sql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
    WITH updated AS (UPDATE recsys.rules SET ends_at = $2 WHERE rule_id = $1 RETURNING 1)
    SELECT EXISTS (TABLE updated)
$$;

COMMENT ON FUNCTION recsys.end_rule IS
'Sets ends_at of the rule rule_id. NULL means no end. Returns false if the rule does not exist.';

CALL recsys._allow('{app}', 'EXECUTE', '{end_rule}');

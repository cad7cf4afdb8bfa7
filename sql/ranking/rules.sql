CREATE OR REPLACE VIEW recsys._active_rules AS
SELECT
    rule_id, action, item_id, category, for_item_id, strength,
    CASE action WHEN 'block' THEN 0 WHEN 'boost' THEN strength WHEN 'bury' THEN 1 / strength END AS factor
FROM recsys.rules
WHERE (starts_at IS NULL OR starts_at <= now()) AND (ends_at IS NULL OR ends_at > now());

COMMENT ON VIEW recsys._active_rules IS 'Internal: the rules that apply now. factor is the score multiplier.';

CALL recsys._allow('{analyst, app}', 'SELECT', '{_active_rules}');

CREATE OR REPLACE FUNCTION recsys._list_liked_ids(request recsys._list_request)
RETURNS TABLE (seed_id text, id text)
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT item_id, unnest(CASE WHEN request.has_variants THEN recsys._list_aliases(item_id) ELSE ARRAY[item_id] END)
    FROM unnest(request.seeds)
    WHERE weight > 0
$$;

COMMENT ON FUNCTION recsys._list_liked_ids IS 'Internal: the variant and group ids of each positive seed.';

CREATE OR REPLACE FUNCTION recsys._load_rules(request recsys._list_request)
RETURNS recsys._list_request
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    liked_ids text[] := ARRAY(SELECT id FROM recsys._list_liked_ids(request));
BEGIN
    request.category_rules := ARRAY(
        SELECT ROW(recsys._normalize_category(category), rule_id, factor)::recsys._category_rule
        FROM recsys._active_rules WHERE category IS NOT NULL
    );
    SELECT
        (SELECT coalesce(max(strength), 1) FROM recsys._active_rules WHERE action = 'boost'),
        ARRAY(SELECT recsys._make_facet('under', category) FROM unnest(request.category_rules) WHERE factor = 0),
        -- A block with for_item_id is symmetric: either item, as a seed, excludes the other.
        request.hidden || ARRAY(
            SELECT item_id FROM recsys._active_rules WHERE action = 'block' AND for_item_id = ANY(liked_ids)
            UNION ALL
            SELECT for_item_id
            FROM recsys._active_rules WHERE action = 'block' AND item_id = ANY(liked_ids) AND for_item_id IS NOT NULL
        )
    INTO request.top_boost, request.closed_facets, request.hidden;
    RETURN request;
END;
$$;

COMMENT ON FUNCTION recsys._load_rules IS 'Internal: adds the category rules, top boost and blocks to request.';

-- Precedence: a block, then the most specific rule (item, group, deepest category), then the newest.
CREATE OR REPLACE FUNCTION recsys._compute_rule_factor(
    item_id text, item recsys.items, category_rules recsys._category_rule[]
)
RETURNS double precision
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
BEGIN
    RETURN coalesce((
        SELECT factor
        FROM (
            SELECT factor, rule_id,
                CASE WHEN rule.item_id = _compute_rule_factor.item_id THEN 2e9 ELSE 1e9 END AS specificity
            FROM recsys._active_rules AS rule
            WHERE rule.item_id = ANY(ARRAY[_compute_rule_factor.item_id COLLATE "C", item.group_id])
                AND for_item_id IS NULL AND factor IS NOT NULL
                AND (rule.item_id = _compute_rule_factor.item_id OR recsys._is_group(item.group_id))
            UNION ALL
            SELECT factor, rule_id, cardinality(string_to_array(rule.category, '>'))
            FROM recsys._list_item_categories(item.category, item.other_categories), unnest(category_rules) AS rule
            WHERE cardinality(category_rules) > 0 AND key COLLATE "C" ^@ rule.category
        ) AS rule
        ORDER BY factor > 0, specificity DESC, rule_id DESC
        LIMIT 1
    ), 1);
END;
$$;

COMMENT ON FUNCTION recsys._compute_rule_factor IS 'Internal: the rules'' score multiplier for item. 0 is a block.';

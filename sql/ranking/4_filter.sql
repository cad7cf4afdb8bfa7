-- Step 4. Filter the candidates. Every row of every list passes through _filter_candidates.

CREATE OR REPLACE FUNCTION recsys._has_sold_since(item_id text, moment timestamptz)
RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM recsys.purchases AS sale
        WHERE sale.item_id = _has_sold_since.item_id AND sale.purchased_at > moment AND sale.quantity > 0
            AND recsys._drop_future_time(sale.purchased_at) IS NOT NULL
    );
END;
$$;

COMMENT ON FUNCTION recsys._has_sold_since IS 'Internal: whether item_id has a purchase later than moment.';

CREATE OR REPLACE FUNCTION recsys._list_variants(id text, is_explicit boolean, has_variants boolean)
RETURNS TABLE (item_id text, item recsys.items)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
AS $$
    SELECT id, items FROM (SELECT) AS single_row LEFT JOIN recsys.items ON item_id = id WHERE NOT has_variants
    UNION ALL
    SELECT variant.*
    FROM (SELECT) AS single_row
    LEFT JOIN recsys._lookup_group(id) AS lookup ON TRUE
    CROSS JOIN LATERAL (
        SELECT item_id, items FROM recsys.items WHERE item_id = id AND (lookup.group_id IS NULL OR is_explicit)
        UNION ALL
        SELECT item_id, items FROM recsys.items
        WHERE group_id = lookup.group_id AND NOT (is_explicit AND lookup.is_item)
        UNION ALL
        -- An item that was never in the catalogue.
        SELECT id, NULL WHERE lookup.is_item IS NULL
    ) AS variant
    WHERE has_variants
$$;

COMMENT ON FUNCTION recsys._list_variants IS 'Internal: the items that may represent the candidate id in a list.';

-- is_explicit means that a rule or a repeat purchase names this exact variant, such as one size. It is then never
-- replaced by another variant, nor excluded as dormant.
CREATE OR REPLACE FUNCTION recsys._filter_candidates(
    request recsys._list_request, source text, candidates recsys._candidate[], scanned_count integer,
    is_explicit boolean, has_variants boolean
)
RETURNS SETOF recsys._list_entry
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT
        scanned_count + ordinal, id, product_no, best_variant.item_id,
        coalesce('group ' || group_id, 'item ' || id) COLLATE "C", title,
        CASE WHEN request.max_per_category > 0 OR request.variety > 0 THEN recsys._normalize_category(category) END,
        score * factor, source
    FROM (
        SELECT ordinal, product_no, score, coalesce(
            item_id, (SELECT product_id FROM recsys._product_stats WHERE product_no = unscanned.product_no)
        ) AS id
        FROM unnest(candidates[scanned_count + 1:]) WITH ORDINALITY AS unscanned (item_id, product_no, score, ordinal)
        OFFSET 0
    ) AS candidate
    CROSS JOIN LATERAL (
        SELECT item_id, (item).group_id, (item).title, (item).category, factor
        FROM (
            SELECT item_id, item, CASE
                WHEN request.has_rules THEN recsys._compute_rule_factor(item_id, item, request.category_rules) ELSE 1
            END AS factor
            FROM recsys._list_variants(id, is_explicit, has_variants)
            WHERE (item_id = ANY(request.returned)) IS NOT TRUE
                AND (item).is_charge IS NOT TRUE
                -- The 'catalogue' source has the items without sales. For those, NULL counts as unavailable.
                AND coalesce((item).available, source <> 'catalogue')
                AND (request.tags IS NULL OR (item).tags @> request.tags)
                AND (request.min_price IS NULL OR (item).price >= request.min_price)
                AND (request.max_price IS NULL OR (item).price <= request.max_price)
                AND (request.category IS NULL OR recsys._is_in_categories(item, ARRAY[request.category]))
                AND (request.categories IS NULL OR recsys._is_in_categories(item, request.categories))
                AND (
                    request.among IS NULL OR item_id IN (SELECT unnest(request.among))
                    OR (
                        has_variants AND (item).group_id IN (SELECT unnest(request.among))
                            AND recsys._is_group((item).group_id)
                    )
                )
            OFFSET 0
        ) AS variant
        LEFT JOIN recsys.item_stats AS stats USING (item_id)
        WHERE factor > 0 AND (
            stats.dormant_since IS NULL OR (item).available OR is_explicit OR NOT request.hide_dormant
            OR recsys._has_sold_since(item_id, stats.dormant_since)
        )
        ORDER BY CASE WHEN has_variants THEN ROW(-factor, -stats.popularity, item_id COLLATE "C") END
        LIMIT 1
    ) AS best_variant
    -- request.hidden has the owned, dismissed and excluded ids. Each also excludes the other ids of its variant group.
    WHERE id IS NOT NULL AND id NOT IN (SELECT unnest(request.hidden))
        AND (NOT has_variants OR group_id IS NULL OR NOT EXISTS (
            SELECT FROM unnest(recsys._list_aliases(best_variant.item_id)) AS alias
            WHERE alias IN (SELECT unnest(request.hidden)) IS TRUE
        ))
$$;

COMMENT ON FUNCTION recsys._filter_candidates IS
'Internal: the candidates after the first scanned_count that pass every filter, each as its best eligible variant.';

CREATE OR REPLACE FUNCTION recsys._filter_next_candidates(
    request recsys._list_request, source text, candidates recsys._candidate[], scanned_count integer, max_count integer
)
RETURNS recsys._list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    is_explicit boolean := source IN ('pinned', 'featured', 'repeat');
BEGIN
    -- has_variants is a literal, so that the plan for a catalogue without variants or deleted items omits them.
    IF request.has_variants THEN
        RETURN ARRAY(
            SELECT entry
            FROM recsys._filter_candidates(request, source, candidates, scanned_count, is_explicit, TRUE) AS entry
            LIMIT max_count
        );
    END IF;
    RETURN ARRAY(
        SELECT entry
        FROM recsys._filter_candidates(request, source, candidates, scanned_count, is_explicit, FALSE) AS entry
        LIMIT max_count
    );
END;
$$;

COMMENT ON FUNCTION recsys._filter_next_candidates IS 'Internal: the first max_count rows of _filter_candidates.';

-- Maintains recsys.shelves. Under the list key 'shop' it has every eligible product, with its facets and price. Under
-- a facet such as 'tag:green' it has that facet's top-N list.
-- The table only supplies candidates. _filter_candidates rechecks each against items, so stale rows are safe.

-- Truncates the key, because the size of an index entry is limited.
CREATE OR REPLACE FUNCTION recsys._make_facet(kind text, value text)
RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN left(kind || ':' || value, 200);

COMMENT ON FUNCTION recsys._make_facet IS 'Internal: the key of a category, tag, creator or title word.';

CREATE OR REPLACE FUNCTION recsys._make_category_facet(category text)
RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN recsys._make_facet('category', recsys._normalize_category(nullif(category, '')));

COMMENT ON FUNCTION recsys._make_category_facet IS 'Internal: the facet of a main category, or NULL if it is empty.';

CREATE OR REPLACE FUNCTION recsys._read_top_items(list_key text, max_count integer)
RETURNS TABLE (item_id text, popularity double precision)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 20
AS $$
    SELECT item_id, popularity FROM recsys.shelves WHERE shelf = list_key COLLATE "C"
    ORDER BY popularity DESC, item_id
    LIMIT max_count
$$;

COMMENT ON FUNCTION recsys._read_top_items IS 'Internal: the top max_count rows of list_key. May have duplicates.';

CREATE OR REPLACE FUNCTION recsys._list_content_facets(item recsys.items)
RETURNS TABLE (shelf text, weight double precision)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 6
AS $$
    SELECT recsys._make_facet(kind, value), weight
    FROM (
        SELECT 'creator', lower(item.creator), 3::double precision
        UNION ALL
        SELECT 'category', recsys._normalize_category(nullif(item.category, '')), 1
        UNION ALL
        SELECT 'tag', unnest(item.tags), 2
        UNION ALL
        SELECT 'word', word, 2 FROM recsys._tokenize_title(item.title)
        OFFSET 0
    ) AS feature (kind, value, weight)
    WHERE value <> ''
$$;

COMMENT ON FUNCTION recsys._list_content_facets IS 'Internal: the facets of item, weighted for content similarity.';

CREATE OR REPLACE FUNCTION recsys._list_filter_facets(item recsys.items)
RETURNS TABLE (facet text)
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT recsys._make_facet('category', coalesce(recsys._normalize_category(nullif(item.category, '')), ''))
    UNION ALL
    SELECT 'several' WHERE item.other_categories IS NOT NULL OR item.category LIKE '%,%'
    UNION ALL
    SELECT recsys._make_facet('tag', unnest(item.tags))
    UNION ALL
    SELECT recsys._make_facet('under', array_to_string(parts[:generate_series(1, cardinality(parts) - 1)], '>') || '>')
    FROM (
        SELECT string_to_array(key, '>') AS parts
        FROM recsys._list_item_categories(item.category, item.other_categories) OFFSET 0
    ) AS path
$$;

COMMENT ON FUNCTION recsys._list_filter_facets IS
'Internal: the facets of item for filters: its main category, ''several'' if it has more, its tags and ancestor paths.';

CREATE OR REPLACE FUNCTION recsys._build_facet_index_rows(item_ids text[])
RETURNS TABLE (shelf text, popularity double precision, item_id text, price numeric, facets text[])
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    WITH item_products AS (
        SELECT items AS item, coalesce(product_popularity, group_stats.popularity, 0) AS popularity, coalesce(
            item_stats.product_id, group_stats.product_id,
            CASE WHEN recsys._is_group(items.group_id) THEN items.group_id END, item_id
        ) AS product_id
        FROM (SELECT unnest(item_ids) COLLATE "C" AS item_id) AS requested
        LEFT JOIN recsys.items USING (item_id)
        LEFT JOIN recsys.item_stats USING (item_id)
        LEFT JOIN LATERAL (
            SELECT * FROM recsys._lookup_product(item_id)
            WHERE item_stats.item_id IS NULL AND items.group_id IS NOT NULL OFFSET 0
        ) AS group_stats ON TRUE
        WHERE items.item_id IS NOT NULL OR NOT EXISTS (SELECT FROM recsys._catalogue WHERE item_id = requested.item_id)
    )

    (
        SELECT DISTINCT 'shop', popularity, product_id, (item).price, CASE
            WHEN (item).item_id IS NULL THEN '{category:}' ELSE ARRAY(SELECT * FROM recsys._list_filter_facets(item))
        END
        FROM item_products
        -- For an item without sales, NULL counts as unavailable.
        WHERE coalesce((item).available, popularity > 0) AND (item).is_charge IS NOT TRUE
        ORDER BY popularity DESC, product_id
    )
    UNION ALL
    SELECT facet, popularity, product_id, NULL, NULL
    FROM (
        SELECT *, row_number() OVER (PARTITION BY facet ORDER BY popularity DESC, product_id) AS facet_rank
        FROM (
            SELECT DISTINCT ON (1, 2, 3) facet COLLATE "C", popularity, product_id
            FROM item_products, recsys._list_content_facets(item) AS item_facet (facet, weight)
            WHERE (item).item_id IS NOT NULL
            ORDER BY 1, 2 DESC, 3
        ) AS facet_products
    ) AS ranked
    WHERE facet_rank <= CASE WHEN facet ^@ 'category:' THEN 100 ELSE 50 END
$$;

COMMENT ON FUNCTION recsys._build_facet_index_rows IS 'Internal: the rows of recsys.shelves for item_ids.';

CREATE OR REPLACE FUNCTION recsys._update_facet_index()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
%(plan_for_requests)s
AS $$
DECLARE
    item_ids text[] := ARRAY(SELECT item_id FROM written);
BEGIN
    WITH restored AS (DELETE FROM recsys._deleted_items WHERE item_id = ANY(item_ids) RETURNING *)
    INSERT INTO recsys.pending (kind, item_id)
    SELECT 'catalogue', item_id FROM restored WHERE group_id IS NOT NULL OR is_charge;

    IF TG_OP = 'UPDATE' THEN
        PERFORM recsys._update_search_index(ARRAY(
            SELECT item_id
            FROM (
                SELECT item_id, title, creator FROM written EXCEPT SELECT item_id, title, creator FROM replaced
            ) AS renamed
        ));
        item_ids := ARRAY(
            SELECT item_id
            FROM (
                SELECT item_id, title, category, other_categories, tags, creator, group_id, price, available, is_charge
                FROM written
                EXCEPT
                SELECT item_id, title, category, other_categories, tags, creator, group_id, price, available, is_charge
                FROM replaced
            ) AS changed
        );
    ELSE
        PERFORM recsys._update_search_index(item_ids);
        -- If a new item_id equals a group_id, that group's variants must be indexed under another id.
        item_ids := item_ids || ARRAY(SELECT item_id FROM recsys.items WHERE group_id = ANY(item_ids));
    END IF;

    INSERT INTO recsys.shelves (shelf, popularity, item_id, price, facets)
    SELECT * FROM recsys._build_facet_index_rows(item_ids) AS new_row
    -- Always inserts the 'shop' row, because a concurrent rebuild may delete the existing one.
    WHERE shelf = 'shop' OR NOT EXISTS (
        SELECT FROM recsys.shelves
        WHERE (shelf, popularity, item_id)
            = (new_row.shelf COLLATE "C", new_row.popularity, new_row.item_id COLLATE "C")
        OFFSET 0
    );
    RETURN NULL;
END;
$$;

COMMENT ON FUNCTION recsys._update_facet_index IS 'Internal: indexes inserted or updated items without a rebuild.';

-- An unselective filter is applied while scanning the best sellers in order. A selective one is first looked up in
-- the facet index, and the sources are then restricted to request.matches.

CREATE OR REPLACE FUNCTION recsys._match_facet_filter(index_row recsys.shelves, request recsys._list_request)
RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
AS $$
    SELECT (request.needed_facets IS NULL OR index_row.facets @> request.needed_facets)
    AND (request.open_facets IS NULL OR index_row.facets && request.open_facets)
    AND (request.closed_facets = '{}' OR NOT index_row.facets && request.closed_facets)
    AND (request.min_price IS NULL OR index_row.price >= request.min_price)
    AND (request.max_price IS NULL OR index_row.price <= request.max_price)
$$;

COMMENT ON FUNCTION recsys._match_facet_filter IS 'Internal: whether index_row passes the facet and price filters.';

CREATE OR REPLACE FUNCTION recsys._has_indexed_filter(request recsys._list_request)
RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN num_nonnulls((request).needed_facets, (request).open_facets, (request).min_price, (request).max_price) > 0;

COMMENT ON FUNCTION recsys._has_indexed_filter IS 'Internal: whether request has a filter that can use an index.';

CREATE OR REPLACE FUNCTION recsys._search_facet_index(
    request recsys._list_request, min_popularity float8, max_popularity float8, max_count integer
)
RETURNS recsys._candidate[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET plan_cache_mode = force_custom_plan  -- The usable indexes depend on which filters are NULL.
SET enable_bitmapscan = on  -- The GIN index on facets supports only bitmap scans.
SET enable_indexscan = off  -- A plain index scan could read most of the table to find a few matches.
AS $$
DECLARE
    index_filter recsys._list_request := request;
BEGIN
    -- Searching the index for one of common_facets costs more than it saves, unless there is no other condition.
    index_filter.needed_facets := NULL;
    index_filter.needed_facets := coalesce(
        (
            SELECT array_agg(facet)
            FROM unnest(request.needed_facets) AS facet WHERE (facet = ANY(request.common_facets)) IS NOT TRUE
        ),
        CASE WHEN NOT recsys._has_indexed_filter(index_filter) THEN request.needed_facets END
    );

    RETURN ARRAY(
        SELECT ROW(item_id, product_no, popularity)::recsys._candidate
        FROM (
            SELECT item_id, product_no, popularity FROM recsys.shelves
            WHERE facets IS NOT NULL AND recsys._match_facet_filter(shelves, index_filter)
                AND popularity + 0 BETWEEN min_popularity AND max_popularity  -- With + 0, it is no index condition.
                AND (
                    index_filter.needed_facets IS NOT DISTINCT FROM request.needed_facets
                    OR (facets @> request.needed_facets) IS TRUE
                )
            ORDER BY popularity DESC, item_id
            LIMIT max_count
        ) AS top_matches
    );
END;
$$;

COMMENT ON FUNCTION recsys._search_facet_index IS 'Internal: the top max_count matches in the facet and price indexes.';

-- An index cannot search for "any category except these", so this lists the remaining ones, if there are under 300.
CREATE OR REPLACE FUNCTION recsys._list_open_categories(request recsys._list_request)
RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    blocked_facets text[] := ARRAY(SELECT 'category:' || category FROM unnest(request.category_rules) WHERE factor = 0);
    open_facets text[] := '{several}';
    prefix text;
    facet text COLLATE "C";
BEGIN
    FOREACH prefix IN ARRAY coalesce(request.categories, ARRAY[coalesce(request.category, '')]) LOOP
        facet := recsys._make_facet('category', prefix);
        WHILE facet ^@ recsys._make_facet('category', prefix) AND cardinality(open_facets) < 300 LOOP
            IF facet <> ALL(request.closed_facets) AND NOT facet ^@ ANY(blocked_facets) THEN
                open_facets := open_facets || facet;
            END IF;
            facet := (SELECT min(shelf) FROM recsys.shelves WHERE shelf > facet);
        END LOOP;
    END LOOP;
    RETURN CASE WHEN cardinality(open_facets) < 300 THEN open_facets ELSE request.open_facets END;
END;
$$;

COMMENT ON FUNCTION recsys._list_open_categories IS
'Internal: the facets of the requested main categories that are neither blocked nor at max_per_category.';

CREATE OR REPLACE FUNCTION recsys._resolve_facet_filter(request recsys._list_request, is_selective boolean)
RETURNS recsys._list_request
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    max_match_count constant integer := 10000;
    top_rows recsys.shelves[] :=
        ARRAY(SELECT shelves FROM recsys.shelves WHERE shelf = 'shop' ORDER BY popularity DESC LIMIT 100);
BEGIN
    request.needed_facets := nullif(ARRAY(
        SELECT recsys._make_facet('tag', unnest(request.tags))
        UNION ALL
        SELECT recsys._make_facet('under', request.category) WHERE request.category IS NOT NULL
    ), '{}');
    IF request.categories IS NOT NULL THEN
        request.open_facets := ARRAY(SELECT recsys._make_facet('under', unnest(request.categories)));
    END IF;

    IF request.has_all_matches OR NOT is_selective AND EXISTS (
        SELECT FROM unnest(top_rows) AS index_row
        WHERE recsys._match_facet_filter(index_row, request)
            AND (request.among IS NULL OR index_row.item_id IN (SELECT unnest(request.among)))
        OFFSET 3
    ) THEN
        RETURN request;
    END IF;

    IF request.among IS NOT NULL THEN
        request.has_all_matches := TRUE;
        request.matches := ARRAY(
            SELECT ROW(item_id, product_no, popularity)::recsys._candidate
            FROM (
                SELECT min(id) AS item_id, product_no, coalesce(popularity, 0) AS popularity
                FROM (
                    SELECT unnest(recsys._expand_group_id(among_id, request.has_variants)) COLLATE "C" AS id
                    FROM unnest(request.among) AS among_id
                ) AS expanded_ids
                LEFT JOIN LATERAL recsys._lookup_product(id) AS product ON TRUE
                LEFT JOIN LATERAL (SELECT * FROM recsys._lookup_group(id) WHERE request.has_variants) AS lookup ON TRUE
                GROUP BY product_no, popularity, coalesce('group ' || lookup.group_id, 'item ' || id)
            ) AS product
            ORDER BY popularity DESC, item_id
        );
        RETURN request;
    END IF;

    IF request.closed_facets <> '{}' THEN
        request.open_facets := recsys._list_open_categories(request);
        request.matches := NULL;
    END IF;
    request.common_facets := ARRAY(
        SELECT facet FROM unnest(request.needed_facets) AS facet, unnest(top_rows)
        WHERE facet = ANY(facets) GROUP BY facet HAVING count(*) > 90
    );
    IF request.matches IS NULL AND recsys._has_indexed_filter(request) THEN
        request.matches := recsys._search_facet_index(request, 0, 1e30, max_match_count);
        request.has_all_matches := cardinality(request.matches) < max_match_count;
    END IF;
    RETURN request;
END;
$$;

COMMENT ON FUNCTION recsys._resolve_facet_filter IS
'Internal: sets the facets of request, and its matches if is_selective or under 4 of the top 100 products pass.';

CREATE OR REPLACE FUNCTION recsys._get_best_sellers(request recsys._list_request, has_sales boolean, max_count integer)
RETURNS recsys._candidate[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    min_popularity double precision := CASE WHEN has_sales THEN 1e-30 ELSE 0 END;
    max_popularity double precision := CASE WHEN has_sales THEN 1e30 ELSE 0 END;
    can_use_index boolean := recsys._has_indexed_filter(request);
    candidates recsys._candidate[];
BEGIN
    IF request.matches IS NOT NULL THEN
        candidates := ARRAY(
            SELECT match FROM unnest(request.matches) AS match WHERE score BETWEEN min_popularity AND max_popularity
            LIMIT max_count
        );
        IF request.has_all_matches OR cardinality(candidates) = max_count
            OR (request.matches[cardinality(request.matches)]).score < min_popularity THEN
            RETURN candidates;
        END IF;
    END IF;

    candidates := ARRAY(
        SELECT ROW((index_row).item_id, NULL, (index_row).popularity)::recsys._candidate
        FROM (
            SELECT shelves AS index_row FROM recsys.shelves
            WHERE shelf = 'shop' AND popularity BETWEEN min_popularity AND max_popularity
            ORDER BY popularity DESC, item_id
            LIMIT CASE WHEN can_use_index THEN 100::bigint * max_count END
        ) AS top_rows
        WHERE recsys._match_facet_filter(index_row, request)
        LIMIT max_count
    );
    IF can_use_index AND cardinality(candidates) < max_count THEN
        RETURN recsys._search_facet_index(request, min_popularity, max_popularity, max_count);
    END IF;
    RETURN candidates;
END;
$$;

COMMENT ON FUNCTION recsys._get_best_sellers IS
'Internal: the top max_count products that pass the facet filter. If not has_sales, the available ones without sales.';

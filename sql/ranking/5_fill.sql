-- Step 5. Fill the list from each source in order, and explain each row.

-- Filters in batches, so the cost depends on the number of candidates scanned and not on their total.
CREATE OR REPLACE FUNCTION recsys._fill_from_source(
    source text, request recsys._list_request, precomputed recsys._candidate[]
)
RETURNS recsys._list_request
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    missing_count integer := request.size - cardinality(request.list);
    batch_size integer := missing_count / (1 - request.variety) ^ 2;
    candidate_limit integer := 4 * missing_count * request.top_boost / (1 - request.variety) ^ 3
        + least(coalesce(cardinality(request.hidden), 0), 100);
    candidates recsys._candidate[] := coalesce(precomputed, recsys._get_candidates(source, request, candidate_limit));
    -- True if the filtered candidates need no reordering and no deduplication.
    is_final_order boolean := (source = 'personal' OR recsys._get_source_scope(source) IS NOT NULL)
        AND cardinality(request.list) = 0 AND request.variety = 0
        AND NOT request.has_rules AND NOT request.has_variants AND request.max_per_category IS NULL;
    scanned_count integer := 0;
    is_exhausted boolean;
    batch recsys._list_entry[];
    entries recsys._list_entry[] := '{}';
BEGIN
    WHILE cardinality(candidates) > 0 LOOP
        batch := recsys._filter_next_candidates(request, source, candidates, scanned_count, batch_size);
        scanned_count := coalesce((batch[batch_size]).candidate_index, cardinality(candidates));
        is_exhausted := scanned_count = cardinality(candidates)
            AND (scanned_count <> candidate_limit OR precomputed IS NOT NULL);
        entries := entries || batch;

        request.list := request.list || CASE
            WHEN is_final_order THEN batch[:request.size - cardinality(request.list)]
            WHEN is_exhausted THEN recsys._select_top_entries(request, entries, 0)
            -- An entry is final once no unscanned candidate could exceed its score, even with the highest boost.
            ELSE recsys._select_top_entries(request, entries, (candidates[scanned_count]).score * request.top_boost)
        END;
        EXIT WHEN is_exhausted OR cardinality(request.list) >= request.size;

        batch_size := 2 * batch_size;
        IF scanned_count = candidate_limit AND precomputed IS NULL THEN
            request.closed_facets := ARRAY(
                SELECT unnest(request.closed_facets)
                UNION
                SELECT recsys._make_facet('category', category) FROM unnest(request.list)
                WHERE category IS NOT NULL GROUP BY category HAVING count(*) >= request.max_per_category
            );
            -- A filter that many of the top best sellers pass may still be selective over the whole catalogue.
            request := recsys._resolve_facet_filter(request, is_selective => candidate_limit > 1000);
            candidate_limit := 8 * candidate_limit;
            candidates := recsys._get_candidates(source, request, candidate_limit);
            is_final_order := FALSE;
            scanned_count := 0;
            entries := '{}';
        END IF;
    END LOOP;
    RETURN request;
END;
$$;

COMMENT ON FUNCTION recsys._fill_from_source IS 'Internal: appends the top eligible candidates to request.list.';

CREATE OR REPLACE FUNCTION recsys._select_top_entries(
    request recsys._list_request, entries recsys._list_entry[], min_score double precision
)
RETURNS recsys._list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    list_length integer := cardinality(request.list);
BEGIN
    RETURN ARRAY(
        SELECT entry
        FROM (
            SELECT *, CASE
                WHEN (entry).category IS NULL THEN 1
                ELSE row_number() OVER (PARTITION BY (entry).category ORDER BY overall_rank)
            END AS category_rank
            FROM (
                -- Entries of request.list sort first, so they win deduplication and count towards max_per_category.
                SELECT DISTINCT ON ((entry).product) entry, row_number() OVER (
                    ORDER BY least(ordinal, list_length + 1), (entry).score DESC, (entry).candidate_index
                ) AS overall_rank
                FROM (
                    SELECT unnest(request.list || entries), generate_series(1, list_length + cardinality(entries))
                ) AS all_entries (entry, ordinal)
                ORDER BY (entry).product, overall_rank
            ) AS distinct_products
        ) AS ranked
        -- The variety penalty is capped, or a list with a single category would have to scan every candidate.
        CROSS JOIN LATERAL (
            SELECT (entry).score * (1 - request.variety) ^ least(category_rank - 1, 3) AS adjusted_score
        ) AS diversified
        WHERE overall_rank > list_length AND adjusted_score >= min_score
            AND (category_rank > request.max_per_category) IS NOT TRUE
        ORDER BY adjusted_score DESC, overall_rank
        LIMIT request.size - list_length
    );
END;
$$;

COMMENT ON FUNCTION recsys._select_top_entries IS
'Internal: the entries to append to request.list, after deduplication, variety, max_per_category and min_score.';

-- sources has the rule source if any, then the main source, then the fallbacks. precomputed, unless it is NULL,
-- holds the candidates of the first source.
CREATE OR REPLACE FUNCTION recsys._generate_list(
    request recsys._list_request, sources text[], precomputed recsys._candidate[] DEFAULT NULL
)
RETURNS SETOF recsys.list_row
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    variety double precision := request.variety;
    source text;
    is_rule_source boolean;
    contributions recsys._contribution[];
    first_rank integer;
BEGIN
    IF request.method = 'untuned' THEN
        request.is_tuned := FALSE;
    ELSIF request.method <> 'item_to_item' THEN
        RETURN QUERY SELECT * FROM recsys._generate_baseline_list(request);
        RETURN;
    END IF;
    IF num_nonnulls(
        request.category, request.categories, request.tags, request.min_price, request.max_price, request.among
    ) > 0 THEN
        request := recsys._resolve_facet_filter(request, is_selective => FALSE);
    END IF;

    FOREACH source IN ARRAY sources LOOP
        EXIT WHEN cardinality(request.list) >= request.size;
        is_rule_source := source IN ('pinned', 'featured');
        CONTINUE WHEN is_rule_source AND NOT request.has_rules;
        IF source IN ('popular', 'all_time') AND request.closed_facets <> '{}' THEN
            request := recsys._resolve_facet_filter(request, is_selective => FALSE);
        END IF;
        first_rank := greatest(cardinality(request.list), request.skip) + 1;
        request.variety := CASE source WHEN 'personal' THEN variety ELSE 0 END;
        IF source <> 'personal' THEN
            contributions := recsys._get_contributions(source, request);
            IF contributions IS NOT NULL THEN
                precomputed := recsys._sum_contributions(contributions, request);
            END IF;
        END IF;
        request := recsys._fill_from_source(source, request, precomputed);
        precomputed := NULL;
        IF cardinality(request.list) >= first_rank THEN
            RETURN QUERY SELECT * FROM recsys._explain_entries(source, request, contributions, first_rank);
        END IF;
        EXIT WHEN NOT (is_rule_source OR request.fallback);
    END LOOP;
END;
$$;

COMMENT ON FUNCTION recsys._generate_list IS 'Internal: the rows for request, from each of sources until it is full.';

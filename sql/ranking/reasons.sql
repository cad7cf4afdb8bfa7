-- Explanations. A best seller contributes to almost every candidate, so it explains little. Seeds are therefore
-- ranked by the part of their contribution that exceeds the value expected under independence.

-- _neighbours.chance * pair_propensity is a pair's expected score. If it is NULL, seeds rank by the plain score.
CREATE OR REPLACE FUNCTION recsys._get_explanation_context(product recsys._product_stats, request recsys._list_request)
RETURNS TABLE (pair_propensity double precision, related_facets text[])
LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
AS $$
    SELECT
        CASE WHEN request.beyond_chance THEN product.customer_pair_count / sqrt(product.customer_norm) END,
        CASE WHEN product.category_facet IS NOT NULL THEN product.category_facet || ARRAY(
            SELECT other_facet FROM recsys._category_lifts
            WHERE facet = product.category_facet AND lift > 1.5
                AND shared_customers >= (SELECT min_shared FROM recsys.settings)
        ) END
$$;

COMMENT ON FUNCTION recsys._get_explanation_context IS 'Internal: the inputs of product to its explanation weights.';

CREATE OR REPLACE FUNCTION recsys._compute_explanation_weight(
    score real, shared_count integer, expected_score double precision, is_related_category boolean
)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN expected_score IS NULL THEN score
    WHEN is_related_category THEN score * greatest(1 - expected_score / score, 0.05)
    ELSE score * (1 - 1 / sqrt(shared_count + 0.1)) ^ 2 * greatest(1 - 1.2 * expected_score / score, 0.05) ^ 2
END;

COMMENT ON FUNCTION recsys._compute_explanation_weight IS
'Internal: score, discounted if it is near expected_score, and further for unrelated categories or a low shared_count.';

CREATE OR REPLACE FUNCTION recsys._compute_reasons(request recsys._list_request, product recsys._product_stats)
RETURNS TABLE (seed_id text, contribution double precision, similarity real, shared_customers integer)
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT
        seed_id,
        sum(weight * recsys._compute_explanation_weight(
            scores[pair_index], shared_customers[pair_index], chance * pair_propensity,
            (SELECT category_facet FROM recsys._product_stats WHERE product_id = seed.product_id LIMIT 1)
                = ANY(related_facets)
        )),
        (array_agg(scores[pair_index] ORDER BY scope))[1], (array_agg(shared_customers[pair_index] ORDER BY scope))[1]
    FROM recsys._read_seed_neighbours(request, 0) AS seed
    CROSS JOIN recsys._get_explanation_context(product, request)
    CROSS JOIN LATERAL recsys._find_sorted_index(product.product_no, neighbours) AS pair_index
    WHERE pair_index IS NOT NULL
    GROUP BY seed_id
$$;

COMMENT ON FUNCTION recsys._compute_reasons IS 'Internal: the seeds that contribute to product in a personal list.';

-- Runs after selection, because there are hundreds of candidates for each returned row.
CREATE OR REPLACE FUNCTION recsys._explain_entries(
    source text, request recsys._list_request, contributions recsys._contribution[], first_rank integer
)
RETURNS SETOF recsys.list_row
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
BEGIN
    IF source = 'personal' THEN
        RETURN QUERY
        -- Equivalent to _compute_reasons, but reads each seed's neighbours once for all the rows.
        WITH seeds AS MATERIALIZED (
            SELECT seed_id, weight, chance, neighbours, scores, shared_customers, (
                SELECT category_facet FROM recsys._product_stats
                WHERE request.has_categories AND product_id = seed.product_id
                LIMIT 1
            ) AS facet
            FROM recsys._read_seed_neighbours(request, 0) AS seed
            WHERE weight > 0
        )

        SELECT (first_rank - 1 + ordinality)::integer, item_id, title, score, 'similar', ARRAY(
            SELECT seed_id
            FROM seeds
            CROSS JOIN LATERAL (SELECT width_bucket(product_no, neighbours) AS pair_index) AS binary_search
            WHERE neighbours[pair_index] = product_no
            GROUP BY seed_id
            ORDER BY sum(weight * recsys._compute_explanation_weight(
                scores[pair_index], shared_customers[pair_index], chance * pair_propensity, facet = ANY(related_facets)
            )) DESC, seed_id COLLATE "C"
            LIMIT 5
        )
        FROM (
            SELECT entry.*, context.*
            FROM unnest(request.list[first_rank:]) WITH ORDINALITY AS entry
            CROSS JOIN LATERAL (
                SELECT context.*
                FROM recsys._product_stats, recsys._get_explanation_context(_product_stats, request) AS context
                WHERE product_no = entry.product_no
                OFFSET 0
            ) AS context
            OFFSET 0
        ) AS entry;
    ELSE
        RETURN QUERY
        -- Maps each item_id to [source, seed_id, ...]. An observed pair decides the source, or else the largest sum.
        WITH reasons AS (
            SELECT jsonb_object_agg(item_id, to_jsonb(item_source || seed_ids)) AS reasons_by_item
            FROM (
                SELECT DISTINCT ON (item_id) item_id, scored.source AS item_source,
                    (array_agg(seed_id ORDER BY contribution DESC, seed_id))[:5] AS seed_ids
                FROM unnest(contributions) AS scored
                WHERE contribution > 0
                    AND item_id IN (SELECT candidate_id FROM unnest(request.list[first_rank:])) IS TRUE
                GROUP BY item_id, scored.source
                ORDER BY item_id, scored.source = _explain_entries.source DESC, scored.source = 'similar' DESC,
                    sum(contribution) DESC, scored.source
            ) AS reason
        )

        SELECT (first_rank - 1 + ordinality)::integer, item_id, title, score,
            coalesce(reason[1], replace(entry.source, 'nearby', 'popular')),
            CASE entry.source WHEN 'repeat' THEN ARRAY[item_id] ELSE reason[2:] END
        FROM (
            SELECT *, ARRAY(SELECT jsonb_array_elements_text((TABLE reasons) -> candidate_id)) AS reason
            FROM unnest(request.list[first_rank:]) WITH ORDINALITY
            OFFSET 0
        ) AS entry;
    END IF;
END;
$$;

COMMENT ON FUNCTION recsys._explain_entries IS 'Internal: request.list from first_rank, with source and because.';

CREATE OR REPLACE FUNCTION recsys._score_prospect(
    customer_id text, item_id text, product recsys._product_stats, seed_scores jsonb,
    OUT score double precision, OUT because text[]
)
LANGUAGE plpgsql STABLE PARALLEL SAFE
%(plan_for_requests)s
AS $$
DECLARE
    request recsys._list_request := recsys._build_request(customer_id, NULL, among => ARRAY[item_id]);
    bonus recsys._bonus := recsys._get_best_seller_bonus(request);
BEGIN
    -- Only the seeds in seed_scores affect the score, except in a tuned list, where reranking needs all of them.
    IF product IS NULL OR NOT request.is_tuned THEN
        request.seeds := ARRAY(SELECT seed FROM unnest(request.seeds) AS seed WHERE seed_scores ? product_id);
        request.latest := ARRAY(SELECT seed FROM unnest(request.latest) AS seed WHERE seed_scores ? product_id);
    END IF;
    SELECT
        CASE
            WHEN product IS NULL THEN sum(contribution)
            ELSE ((recsys._get_personal_candidates(request, bonus, ARRAY[product.product_no], 1))[1]).score
        END,
        (array_agg(seed_id ORDER BY contribution DESC, seed_id) FILTER (WHERE contribution > 0))[:5]
    INTO score, because
    FROM (
        SELECT seed_id, contribution FROM recsys._compute_reasons(request, product)
        UNION ALL
        SELECT seed.item_id, weight * (seed_scores -> product_id)::float8 FROM unnest(request.seeds) AS seed
        WHERE product IS NULL
    ) AS reason;

    -- A campaign may deliberately promote a dormant item.
    request.hide_dormant := FALSE;
    score := ((recsys._filter_next_candidates(
        request, 'personal', ARRAY[ROW(item_id, NULL, score)::recsys._candidate], 0, 1
    ))[1]).score;
END;
$$;

COMMENT ON FUNCTION recsys._score_prospect IS 'Internal: the score of item_id for customer_id. NULL if filtered out.';

CREATE OR REPLACE FUNCTION recsys.audience(item_id anycompatible, n integer DEFAULT 10)
RETURNS TABLE (rank integer, customer_id text, score double precision, because text[])
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
SET max_parallel_workers_per_gather = 0
SET jit = off
AS $$
DECLARE
    id text := item_id;
    product recsys._product_stats := (SELECT stats FROM recsys._lookup_product(id) AS stats);
    -- The keys are the products that have this one as a neighbour.
    seed_scores jsonb := (
        SELECT jsonb_object_agg(product_id, 1) FROM recsys._neighbours
        WHERE scope <> 'order' AND recsys._find_sorted_index(product.product_no, neighbours) IS NOT NULL
    );
BEGIN
    PERFORM
        recsys._require(id IS NOT NULL, 'item_id must not be NULL.'),
        recsys._require(n >= 0, format('n must be at least 0, not %s.', coalesce(n::text, 'NULL')));
    IF seed_scores IS NULL THEN
        -- The item has no pairs yet, so this falls back to content similarity.
        product := NULL;
        seed_scores := (
            SELECT jsonb_object_agg(similar_item.item_id, contribution)
            FROM recsys._score_by_content(ARRAY[ROW(id, id, 1)::recsys._seed]) AS similar_item
        );
    END IF;

    RETURN QUERY
    WITH prospects AS MATERIALIZED (
        SELECT max(history.customer_id) AS customer_id
        FROM recsys._customer_rows AS history
        WHERE history.customer_id IS NOT NULL AND history.item_id IN (
            SELECT unnest(recsys._list_aliases(seed_id)) FROM jsonb_object_keys(seed_scores) AS seed_id
        )
        GROUP BY recsys._normalize_customer_id(history.customer_id)
    )

    SELECT (row_number() OVER (ORDER BY scored.score DESC, prospects.customer_id))::integer AS rank,
        prospects.customer_id, scored.*
    FROM prospects, recsys._score_prospect(prospects.customer_id, id, product, seed_scores) AS scored
    WHERE scored.score > 0
    ORDER BY 1
    LIMIT n;
END;
$$;

COMMENT ON FUNCTION recsys.audience IS 'The n customers most likely to buy item_id, among those who do not own it.';

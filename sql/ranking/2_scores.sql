-- Step 2 for a personal list. Sum the seeds' neighbour scores, as in the paper.
-- PostgreSQL inlines the SQL functions here into their callers, so they add no call overhead.

CREATE OR REPLACE FUNCTION recsys._get_source_scope(source text)
RETURNS recsys._scope
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE source
    WHEN 'similar' THEN 'customer'::recsys._scope WHEN 'together' THEN 'order' WHEN 'next' THEN 'next'
END;

COMMENT ON FUNCTION recsys._get_source_scope IS 'Internal: the scope of the pairs that source reads, or NULL.';

CREATE OR REPLACE FUNCTION recsys._compute_pair_strengths(scores real[], trend_scores real[], momentum double precision)
RETURNS real[]
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
AS $$
BEGIN
    RETURN ARRAY(
        SELECT least(greatest(score * (trend_score / score) ^ momentum, 1e-30), 1e30)
        FROM (SELECT unnest(scores), unnest(trend_scores)) AS pair (score, trend_score)
    );
END;
$$;

COMMENT ON FUNCTION recsys._compute_pair_strengths IS 'Internal: score * trend ^ momentum, for each of scores.';

-- A seed contributes weight * strength to each neighbour. The seeds in request.latest contribute a second time,
-- through the 'next' scope, where cubing the weight makes the older ones decay faster.
CREATE OR REPLACE FUNCTION recsys._read_seed_neighbours(request recsys._list_request, momentum double precision)
RETURNS TABLE (
    seed_id text, product_id text, scope recsys._scope, weight double precision, chance real, neighbours integer[],
    strengths real[], scores real[], shared_customers integer[]
)
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT seed.item_id, seed.product_id, seed.scope, seed.weight, chance, neighbours, CASE momentum
        WHEN 1 THEN trend_scores WHEN 0 THEN scores ELSE recsys._compute_pair_strengths(scores, trend_scores, momentum)
    END, scores, shared_customers
    FROM (
        SELECT 'customer'::recsys._scope AS scope, * FROM unnest(request.seeds)
        UNION ALL
        SELECT 'next', item_id, product_id, request.next_weight * weight ^ 3 FROM unnest(request.latest)
    ) AS seed
    -- With a plain join, the planner underestimates the rows, and callers aggregate by sorting instead of hashing.
    CROSS JOIN LATERAL (
        SELECT * FROM recsys._neighbours WHERE product_id = seed.product_id AND scope = seed.scope OFFSET 0
    ) AS neighbour_list
$$;

COMMENT ON FUNCTION recsys._read_seed_neighbours IS 'Internal: each seed of request with its neighbour arrays.';

-- width_bucket does a binary search, whereas array_position does a linear one.
CREATE OR REPLACE FUNCTION recsys._find_sorted_index(product_no integer, sorted_array integer[])
RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN sorted_array[width_bucket(product_no, sorted_array)] = product_no THEN width_bucket(product_no, sorted_array)
END;

COMMENT ON FUNCTION recsys._find_sorted_index IS 'Internal: the index of product_no in sorted_array, or NULL.';

CREATE OR REPLACE FUNCTION recsys._get_product_bonus(product_no integer, bonus recsys._bonus)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce((bonus).top * (bonus).shares[recsys._find_sorted_index(product_no, (bonus).products)], 0);

COMMENT ON FUNCTION recsys._get_product_bonus IS 'Internal: the value of bonus for product_no, or 0.';

-- The lists, why and audience share this score. bonus applies only to neighbours of the seeds, so every row of a
-- personal list has a seed that explains it.
CREATE OR REPLACE FUNCTION recsys._sum_neighbour_scores(
    request recsys._list_request, momentum double precision, bonus recsys._bonus
)
RETURNS TABLE (product_no integer, score double precision)
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT product_no, sum(weight * strength) + recsys._get_product_bonus(product_no, bonus)
    FROM (
        SELECT unnest(neighbours) AS product_no, unnest(strengths) AS strength, weight
        FROM recsys._read_seed_neighbours(request, momentum)
    ) AS contribution
    GROUP BY product_no
    -- Positive and negative contributions that cancel out leave a rounding error, not zero.
    HAVING sum(weight * strength) > 1e-12
$$;

COMMENT ON FUNCTION recsys._sum_neighbour_scores IS 'Internal: each product''s summed contributions, plus its bonus.';

CREATE OR REPLACE FUNCTION recsys._get_best_seller_bonus(request recsys._list_request)
RETURNS recsys._bonus
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    bonus recsys._bonus;
BEGIN
    IF request.popular_blend * request.momentum > 0 THEN
        SELECT
            request.popular_blend * least(request.momentum, 1)
                -- Scales the bonus down when the seed weights are small, as for a visitor who has only view events.
                * (SELECT least(sum(abs(weight)), 1) FROM unnest(request.seeds)),
            best_sellers[:], best_seller_shares[:]
        INTO bonus
        FROM recsys._model_stats;
    END IF;
    RETURN bonus;
END;
$$;

COMMENT ON FUNCTION recsys._get_best_seller_bonus IS 'Internal: the score bonuses of the top best sellers.';

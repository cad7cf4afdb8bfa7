-- Step 4. The paper's loop: for each product, for each of its buyers, for each of their other products.
-- It is the self-join of sql/paper.sql, one product at a time, so that memory never holds all pairs.
-- The native and Spark engines replace this step, and no other.

-- A chunk's kind is "p" if it has only purchases, "o" if it has interests below 1, and "r" for a repeat order:
-- its buyer has the product in several orders, and must count as one customer.
-- A refresh passes dirty_products and the chunk_tids that contain them. A rebuild passes NULL for both.
CREATE OR REPLACE FUNCTION recsys._sample_buyers(
    chunk_scope recsys._scope, config recsys.settings, part integer, part_count integer, dirty_products integer[],
    chunk_tids tid[]
)
RETURNS SETOF recsys._sample
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_custom_plan
AS $$
BEGIN
    RETURN QUERY
    SELECT product_no, sum(weight * coalesce(interest * interest, 1)), array_agg(tid), array_agg(index), array_agg(kind)
    FROM (
        SELECT *, row_number() OVER by_buyer AS sample_rank, CASE
            WHEN has_interests THEN 'o'::"char"
            WHEN chunk_scope = 'order' AND buyer IN (lag(buyer) OVER by_buyer, lead(buyer) OVER by_buyer) THEN 'r'
            ELSE 'p'
        END AS kind
        FROM (
            SELECT
                buyer, chunk, ctid AS tid, weight, interests IS NOT NULL AS has_interests,
                unnest(products[first_index:last_index]) AS product_no,
                generate_series(first_index, last_index) AS index,
                unnest(interests[first_index:last_index]) AS interest
            FROM recsys._chunks
            WHERE CASE WHEN dirty_products IS NULL THEN scope = chunk_scope
                ELSE ctid = ANY(chunk_tids) AND (scope = chunk_scope) IS TRUE END
        ) AS occurrence
        WHERE recsys._is_in_partition(product_no, part, part_count)
            AND (dirty_products IS NULL OR product_no = ANY(dirty_products))
        -- buyer is a hash. Sampling a best seller's newest customers would be biased.
        WINDOW by_buyer AS (PARTITION BY product_no ORDER BY buyer, chunk ROWS UNBOUNDED PRECEDING)
    ) AS ranked
    WHERE sample_rank <= coalesce(config.max_buyers, 2147483647)
    GROUP BY product_no
    HAVING count(*) >= config.min_shared
    -- Largest last: the hash table in _count_co_purchases never shrinks, and is scanned for each product.
    ORDER BY count(*);
END;
$$;

COMMENT ON FUNCTION recsys._sample_buyers IS 'Internal: for each product, up to max_buyers chunks that contain it.';

CREATE OR REPLACE FUNCTION recsys._count_co_purchases(sample recsys._sample, config recsys.settings)
RETURNS TABLE (neighbour integer, dot_product double precision, shared bigint)
LANGUAGE sql STABLE
AS $$
    WITH windows AS NOT MATERIALIZED (
        SELECT kind, chunk.*
        FROM (
            SELECT unnest(sample.chunks) AS tid, unnest(sample.indexes) AS index, unnest(sample.kinds) AS kind,
                coalesce(config.pair_window, 1000000000) AS radius
        ) AS sampled
        CROSS JOIN LATERAL (
            SELECT buyer, weight, interests[index] AS own_interest,
                products[index - radius:index + radius], interests[index - radius:index + radius]
            FROM recsys._chunks
            WHERE ctid = tid
            OFFSET 0
        ) AS chunk
    )

    SELECT neighbour, sum(term), count(*)
    FROM (
        -- The hot path: most pairs are of this kind, so it does the least work for each.
        SELECT unnest(products) AS neighbour, weight AS term FROM windows WHERE kind = 'p'
        UNION ALL
        SELECT neighbour, CASE
            WHEN interest > 0 OR own_interest > 0 OR config.shared_dislikes THEN weight * own_interest * interest ELSE 0
        END
        FROM (
            SELECT unnest(products) AS neighbour, unnest(interests) AS interest, own_interest, weight
            FROM windows WHERE kind = 'o'
        ) AS rated
        UNION ALL
        SELECT neighbour, sum(weight)
        FROM (SELECT unnest(products) AS neighbour, weight, buyer FROM windows WHERE kind = 'r') AS repeated
        GROUP BY buyer, neighbour
    ) AS by_customer
    GROUP BY neighbour
    -- Likes and dislikes that cancel out leave a rounding error, not zero.
    HAVING count(*) >= config.min_shared AND sum(term) > 1e-14 * sample.squared_norm
    OFFSET 0
$$;

COMMENT ON FUNCTION recsys._count_co_purchases IS 'Internal: the products that share min_shared buyers with sample.';

-- A product's successors are the first five products of its buyer's later days, weighted by 1 / distance.
CREATE OR REPLACE FUNCTION recsys._count_next_purchases(
    sample recsys._sample, direction integer, config recsys.settings
)
RETURNS TABLE (neighbour integer, dot_product double precision, shared bigint)
LANGUAGE sql STABLE
AS $$
    SELECT products[other_index], sum(weight * agreement / distance), count(*)
    FROM (
        SELECT unnest(sample.chunks) AS tid, unnest(sample.indexes) AS index,
            coalesce(config.pair_window, 1000000000) AS radius
    ) AS sampled
    CROSS JOIN LATERAL (
        SELECT weight, products, interests, days, generate_series(
            CASE direction WHEN 1 THEN width_bucket(days[index], days) + 1 ELSE greatest(index - radius, 1) END,
            CASE direction WHEN 1 THEN least(width_bucket(days[index], days) + 5, index + radius, cardinality(days))
                ELSE index - 1 END
        ) AS other_index
        FROM recsys._chunks
        WHERE ctid = tid AND days[index] > 0
    ) AS chunk
    CROSS JOIN LATERAL (
        SELECT greatest(index, other_index) - width_bucket(days[least(index, other_index)], days) AS distance, CASE
            WHEN interests IS NULL THEN 1
            WHEN interests[index] > 0 OR interests[other_index] > 0 OR config.shared_dislikes
                THEN interests[index] * interests[other_index]
            ELSE 0
        END AS agreement
    ) AS pair
    WHERE direction = 1 OR (distance BETWEEN 1 AND 5 AND days[other_index] > 0)
    GROUP BY 1
    HAVING count(*) >= config.min_shared AND sum(weight * agreement / distance) > 1e-14 * sample.squared_norm
    OFFSET 0
$$;

COMMENT ON FUNCTION recsys._count_next_purchases IS 'Internal: successors for direction 1, or predecessors for -1.';

CREATE OR REPLACE FUNCTION recsys._list_pair_scopes(chunk_scope recsys._scope, config recsys.settings)
RETURNS TABLE (scope recsys._scope, direction integer)
LANGUAGE sql IMMUTABLE ROWS 2
AS $$
    SELECT chunk_scope, 0
    UNION ALL
    SELECT 'next', unnest('{1, -1}'::integer[]) WHERE chunk_scope = 'customer' AND config.next_pairs
$$;

COMMENT ON FUNCTION recsys._list_pair_scopes IS 'Internal: the lists built from chunk_scope. Direction 0 is symmetric.';

-- Both norms are squared. With the paper's settings, this is dot_product / sqrt(own_norm * other_norm).
CREATE OR REPLACE FUNCTION recsys._compute_cosine(
    dot_product double precision, own_norm double precision, other_norm double precision, config recsys.settings
)
RETURNS real
LANGUAGE sql IMMUTABLE PARALLEL SAFE
AS $$
    SELECT dot_product / (config.shrinkage + CASE
        WHEN config.asymmetry = 0.5 THEN sqrt(own_norm * other_norm)
        ELSE own_norm ^ config.asymmetry * other_norm ^ (1 - config.asymmetry)
    END)
$$;

COMMENT ON FUNCTION recsys._compute_cosine IS 'Internal: the score of a pair.';

-- A rebuild passes all_norms, indexed by product_no. A refresh passes NULL, and looks up the few that it needs.
CREATE OR REPLACE FUNCTION recsys._score_pairs(
    sample recsys._sample, direction integer, norm recsys._norms, all_norms double precision[], config recsys.settings
)
RETURNS TABLE (neighbour integer, score real, shared_customers integer, reverse_score real)
LANGUAGE sql STABLE
AS $$
    SELECT neighbour, recsys._compute_cosine(estimate, norm.squared_norm, other_norm, config), shared::integer,
        recsys._compute_cosine(estimate, other_norm, norm.squared_norm, config)
    FROM (
        SELECT *, CASE
            WHEN cardinality(sample.chunks) = norm.occurrences THEN dot_product
            -- A sampled dot product is scaled up less when shared is small, and never beyond other_norm.
            -- Otherwise sampling noise would rank rare products first.
            ELSE greatest(dot_product, least(dot_product * (scale - (scale - 1) / sqrt(shared)), other_norm))
        END AS estimate
        FROM (
            SELECT *, norm.squared_norm / sample.squared_norm AS scale, coalesce(
                all_norms[neighbour],
                (SELECT squared_norm FROM recsys._norms WHERE scope = norm.scope AND product_no = neighbour)
            ) AS other_norm
            FROM (
                SELECT * FROM recsys._count_co_purchases(sample, config) WHERE direction = 0
                UNION ALL
                SELECT * FROM recsys._count_next_purchases(sample, direction, config) WHERE direction <> 0
            ) AS counted
            WHERE neighbour <> sample.product_no
            OFFSET 0
        ) AS pair
    ) AS pair
$$;

COMMENT ON FUNCTION recsys._score_pairs IS 'Internal: scores the pairs of sample''s product, in both directions.';

-- It selects from scored_pairs, which a refresh passes, or else from the pairs of sample.
CREATE OR REPLACE FUNCTION recsys._select_top_pairs(
    sample recsys._sample, direction integer, scored_pairs recsys._pair[], norm recsys._norms,
    all_norms double precision[], config recsys.settings
)
RETURNS TABLE (neighbours integer[], scores real[], shared_customers integer[])
LANGUAGE sql STABLE
AS $$
    SELECT coalesce(array_agg(neighbour), '{}'), coalesce(array_agg(score), '{}'),
        coalesce(array_agg(shared_customers), '{}')
    FROM (
        SELECT * FROM (
            SELECT neighbour, score, shared_customers
            FROM recsys._score_pairs(sample, direction, norm, all_norms, config) WHERE scored_pairs IS NULL
            UNION ALL
            SELECT * FROM unnest(scored_pairs) WHERE scored_pairs IS NOT NULL
            ORDER BY score DESC, shared_customers DESC, neighbour
            LIMIT recsys._compute_list_length(norm.occurrences, config)
        ) AS top_pairs
        ORDER BY neighbour
    ) AS list
$$;

COMMENT ON FUNCTION recsys._select_top_pairs IS 'Internal: a product''s highest-scoring pairs, sorted by neighbour.';

CREATE OR REPLACE FUNCTION recsys._find_pairs(config recsys.settings, part integer, part_count integer)
RETURNS void
LANGUAGE plpgsql
-- A custom plan would copy all_norms into each expression that uses it.
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    chunk_scope recsys._scope;
    all_norms double precision[];
BEGIN
    FOREACH chunk_scope IN ARRAY recsys._get_chunk_scopes() LOOP
        all_norms := ARRAY(SELECT squared_norm FROM recsys._list_dense_norms(chunk_scope));

        INSERT INTO recsys._staged_lists (scope, product_no, neighbours, scores, shared_customers)
        SELECT pairing.scope, sample.product_no, list.*
        FROM recsys._sample_buyers(chunk_scope, config, part, part_count, NULL, NULL) AS sample
        CROSS JOIN LATERAL (
            SELECT * FROM recsys._norms WHERE scope = chunk_scope AND product_no = sample.product_no OFFSET 0
        ) AS norm
        CROSS JOIN LATERAL (SELECT * FROM recsys._list_pair_scopes(norm.scope, config) WHERE direction >= 0) AS pairing
        CROSS JOIN LATERAL recsys._select_top_pairs(
            ROW(sample.*)::recsys._sample, direction, NULL, ROW(norm.*)::recsys._norms, all_norms, config
        ) AS list
        WHERE cardinality(list.neighbours) > 0;
    END LOOP;
END;
$$;

COMMENT ON FUNCTION recsys._find_pairs IS 'Internal: step 4, for one part of the products.';

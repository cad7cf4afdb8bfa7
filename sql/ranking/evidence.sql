-- Step 2 for a product page or a cart. Score each pair by how far its co-occurrence exceeds the value expected under
-- independence. docs/evidence.md explains each term.

-- 2.28 is 1 + 1/2 + ... + 1/5, the total weight of the five items that follow a purchase in the 'next' scope.
CREATE OR REPLACE FUNCTION recsys._get_scope_stats(
    product recsys._product_stats, scope recsys._scope, totals recsys._model_stats
)
RETURNS TABLE (norm float8, occurrences integer, pair_count float8, share float8, total float8)
LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 1
AS $$
    SELECT norm, occurrences, CASE scope WHEN 'next' THEN 2.28 * norm ELSE pair_count END, pair_count / total, total
    FROM (
        SELECT
            CASE scope WHEN 'order' THEN product.order_norm ELSE product.customer_norm END::float8,
            CASE scope WHEN 'order' THEN product.orders ELSE product.buyers END,
            CASE scope WHEN 'order' THEN product.order_pair_count ELSE product.customer_pair_count END::float8,
            nullif(CASE scope WHEN 'order' THEN totals.order_pair_count ELSE totals.customer_pair_count END, 0)
    ) AS stats (norm, occurrences, pair_count, total)
$$;

COMMENT ON FUNCTION recsys._get_scope_stats IS 'Internal: the counts of product in scope. share is relative to total.';

-- Corrects for multiple comparisons: rare products are many, so a neighbour with a small share needs more evidence.
CREATE OR REPLACE FUNCTION recsys._compute_confidence(
    threshold float8, shared_count integer, lift float8, share float8, prior_lift float8
)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 1 - 1 / (1 + prior_lift * sqrt(
    share * exp(least(recsys._compute_log_likelihood_ratio(shared_count, shared_count / lift), 100) - threshold)
));

COMMENT ON FUNCTION recsys._compute_confidence IS 'Internal: the confidence, from 0 to 1, that a pair is not random.';

-- prior_lift is the lift that the categories and titles of the two products predict.
CREATE OR REPLACE FUNCTION recsys._compute_evidence(
    threshold float8, cosine float8, shared_count integer, expected_cosine float8, share float8, prior_lift float8,
    product_count integer
)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN cosine > expected_cosine
        THEN
            cosine * (1 - 1::float8 / shared_count) * cbrt(prior_lift)
            * recsys._compute_confidence(threshold, shared_count, cosine / expected_cosine, share, prior_lift)
            -- A soft cutoff at a lift of 3.5. It is lower for a large share, since such a product cannot reach 3.5.
            / (1 + (3.5 * (1 - least(share, 1)) ^ 2 * expected_cosine / cosine) ^ 6)
    ELSE 0
END
-- Every pair keeps a minimum score. It is higher in a small catalogue, which has fewer random pairs.
+ coalesce(greatest(cosine - expected_cosine, cosine / 10) * (0.001 + 8::float8 / (product_count + 8)), 0);

COMMENT ON FUNCTION recsys._compute_evidence IS 'Internal: cosine, discounted for random co-occurrence. 0 if NULL.';

CREATE OR REPLACE FUNCTION recsys._score_seed_pairs(
    request recsys._list_request, seed recsys._seed, source text, totals recsys._model_stats, config recsys.settings
)
RETURNS SETOF recsys._contribution
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    pair_scope recsys._scope := recsys._get_source_scope(source);
    seed_product recsys._product_stats :=
        (SELECT _product_stats FROM recsys._product_stats WHERE product_id = seed.product_id LIMIT 1);
    seed_title recsys._title := recsys._compute_title_weights(seed_product.words);
    seed_stats record;
    category_lifts recsys._category_lifts[];
    related_facets text[];
    backoff_weight double precision;
    rarity double precision;
    threshold double precision;
BEGIN
    SELECT * INTO seed_stats FROM recsys._get_scope_stats(seed_product, pair_scope, totals);
    SELECT array_agg(pair), array_agg(other_facet) INTO category_lifts, related_facets
    FROM (
        SELECT pair, other_facet FROM recsys._category_lifts AS pair
        WHERE facet = seed_product.category_facet AND scope = pair_scope AND shared_customers >= config.min_shared
        ORDER BY lift DESC, other_facet
    ) AS sorted_lifts;
    -- A large cart or a best seller has enough pairs, and needs no backoff.
    backoff_weight := CASE WHEN pair_scope <> 'next' AND seed_stats.pair_count > 0 AND cardinality(request.seeds) <= 4
        THEN request.borrowing * greatest(1 - seed_stats.occurrences / 300.0, 0) ELSE 0 END;
    rarity := greatest(1 - seed_stats.occurrences / 15.0, 0);
    -- Higher where the samples are correlated: histories that share an item, and the few orders of a rare item.
    threshold := CASE pair_scope WHEN 'order' THEN 7 * rarity - 2.5 ELSE 3 END;

    RETURN QUERY
    WITH direct_pairs AS MATERIALIZED (
        SELECT *
        FROM (
            SELECT unnest(neighbours) AS product_no, unnest(scores) AS cosine, unnest(shared_customers) AS shared_count
            FROM recsys._neighbours WHERE product_id = seed.product_id AND scope = pair_scope
        ) AS pair
        ORDER BY cosine DESC, product_no
        LIMIT CASE WHEN request.beyond_chance THEN greatest(4 * config.neighbours / cardinality(request.seeds), 20) END
    ),

    -- The seeds of the second hop, weighted by confidence. The stronger the direct pairs, the less that hop counts.
    first_hop AS (
        SELECT ROW(NULL, product_id, strength / (1 + sum(strength) OVER ()) ^ 2)::recsys._seed AS neighbour
        FROM (
            SELECT product_id, cosine * recsys._compute_confidence(
                threshold, shared_count,
                cosine / recsys._compute_cosine(seed_stats.pair_count * share, seed_stats.norm, norm, config),
                share, 0.2
            ) AS strength
            FROM (SELECT * FROM direct_pairs LIMIT 10) AS top_pairs
            INNER JOIN recsys._product_stats USING (product_no)
            CROSS JOIN LATERAL recsys._get_scope_stats(_product_stats, pair_scope, totals)
            WHERE share > 0
        ) AS weighted_pairs
    ),

    candidates AS (
        SELECT product_no, max(cosine) AS cosine, max(shared_count) AS shared_count,
            0.6 * backoff_weight * max(indirect_score) AS indirect_score
        FROM (
            SELECT *, 0 AS indirect_score FROM direct_pairs
            UNION ALL
            SELECT product_no, NULL, NULL, 0
            FROM recsys._find_backoff_products(category_lifts, seed_title) WHERE backoff_weight > 0
            UNION ALL
            SELECT product_no, NULL, NULL, score
            FROM recsys._find_second_neighbours(pair_scope, ARRAY(TABLE first_hop), 40) WHERE backoff_weight > 0
        ) AS candidate
        WHERE product_no <> seed_product.product_no
        GROUP BY product_no
        HAVING request.fallback OR max(cosine) IS NOT NULL
    ),

    features AS (
        SELECT
            candidates.*, product_id, norm, share, title_similarity,
            title_similarity > 0 OR category_facet = seed_product.category_facet AS has_similar_content,
            nullif(recsys._compute_cosine(seed_stats.pair_count * share, seed_stats.norm, norm, config), 0)::float8
                AS expected_cosine,
            least(
                coalesce((category_lifts[array_position(related_facets, category_facet)]).lift, 1)
                * (1 + 5 * title_similarity), 20
            ) AS prior_lift,
            greatest(recsys._compute_momentum(recent, dated_buyers, trend_significance, totals), 1e-6)
                ^ request.momentum AS momentum
        FROM candidates
        INNER JOIN recsys._product_stats USING (product_no)
        CROSS JOIN LATERAL recsys._get_scope_stats(_product_stats, pair_scope, totals)
        CROSS JOIN LATERAL recsys._compute_title_similarity(seed_title, words)
        OFFSET 0
    )

    SELECT seed.item_id, product_id, product_no, seed.weight * momentum * (indirect_score + CASE
        WHEN request.beyond_chance AND expected_cosine IS NOT NULL THEN
            (backoff_score + recsys._compute_evidence(
                threshold, cosine, shared_count, expected_cosine, share, prior_lift, totals.rebuilt_products
            ))
            -- For orders, converts the cosine to about P(neighbour in the order | seed in the order).
            * CASE pair_scope WHEN 'order' THEN sqrt((norm + 1) / (seed_stats.norm + 1)) ELSE 1 END
        ELSE backoff_score + coalesce(cosine, 0)
    END), CASE
        WHEN cosine IS NOT NULL THEN source WHEN indirect_score > backoff_score THEN 'indirect'
        WHEN has_similar_content THEN 'content' ELSE 'related'
    END
    FROM features
    CROSS JOIN LATERAL (
        SELECT coalesce(backoff_weight * (
            -- The excess cosine that prior_lift predicts, kept below one customer's: more would be an observed pair.
            3 * (prior_lift - 1) * expected_cosine
            / (1 + 4 * prior_lift * seed_stats.pair_count * share * seed_stats.occurrences / seed_stats.norm)
            -- For a rare seed, a similar title adds a score that needs no sales. Not in a cart, where it would
            -- outweigh the pairs of the other seeds.
            + CASE cardinality(request.seeds) WHEN 1 THEN 3 ELSE 0 END * rarity * title_similarity ^ 1.5
            * recsys._compute_cosine(
                seed_stats.norm / greatest(seed_stats.occurrences, 1), seed_stats.norm, norm, config
            )
        ), 0) AS backoff_score
    ) AS backoff
    WHERE cosine IS NOT NULL OR backoff_score + indirect_score > 0;
END;
$$;

COMMENT ON FUNCTION recsys._score_seed_pairs IS 'Internal: the contributions of seed, from its pairs and from backoff.';

CREATE OR REPLACE FUNCTION recsys._score_by_evidence(request recsys._list_request, source text)
RETURNS recsys._contribution[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    totals recsys._model_stats := (SELECT _model_stats FROM recsys._model_stats);
    -- The settings of the rebuild that computed the stored scores.
    config recsys.settings := jsonb_populate_record(
        recsys._get_settings(), (SELECT settings FROM recsys.builds WHERE build_id = totals.rebuild_id)
    );
BEGIN
    request.seeds := ARRAY(
        SELECT seed FROM unnest(request.seeds) AS seed
        WHERE EXISTS (SELECT FROM recsys._product_stats WHERE product_id = seed.product_id OFFSET 0)
    );
    RETURN ARRAY(
        SELECT recsys._score_seed_pairs(request, ROW(seed.*)::recsys._seed, source, totals, config)
        FROM unnest(request.seeds) AS seed
    );
END;
$$;

COMMENT ON FUNCTION recsys._score_by_evidence IS 'Internal: the contributions of the seeds that are in the model.';

-- Backoff scores are only estimates, so they must not displace strong observed pairs of the 'customer' scope.
CREATE OR REPLACE FUNCTION recsys._add_customer_pairs(order_scores recsys._contribution[], request recsys._list_request)
RETURNS recsys._contribution[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
BEGIN
    request.borrowing := 0;
    RETURN order_scores || ARRAY(
        SELECT ROW(seed_id, item_id, product_no, contribution / 20, source)::recsys._contribution
        FROM unnest(recsys._score_by_evidence(request, 'similar'))
        WHERE EXISTS (SELECT FROM unnest(order_scores) AS backoff WHERE backoff.source <> 'together')
            AND product_no NOT IN (
                SELECT pair.product_no FROM unnest(order_scores) AS pair WHERE pair.source = 'together'
            )
    );
END;
$$;

COMMENT ON FUNCTION recsys._add_customer_pairs IS 'Internal: adds customer pairs to order_scores, if it uses backoff.';

-- The signals (features) of the reranker. `recsys tune` and requests compute them with the same functions.

CREATE OR REPLACE VIEW recsys._signal_meanings AS
SELECT *
FROM (
    VALUES
        ('votes', 'scores well in the untuned list'),
        ('taste', 'fits the taste of the customer''s whole history'),
        ('buyers', 'has had many buyers in all'),
        ('recent_buyers', 'sells well these weeks'),
        ('newest_buyers', 'found new buyers in the last few days'),
        ('light_buyers', 'sells to people who buy little else'),
        ('close_neighbours', 'belongs to a close-knit set of items'),
        ('usual_votes', 'gets votes from almost any history')
) AS signals (signal, meaning);

COMMENT ON VIEW recsys._signal_meanings IS 'Internal: what a high value of each signal says about an item.';

-- A product without an embedding gets no row, and so keeps its untuned rank in every list.
CREATE OR REPLACE FUNCTION recsys._publish_signals(min_shared integer)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    -- Serializes a rebuild and `recsys tune`, so that the later one sees the other's writes. Readers are not blocked.
    LOCK recsys._item_embeddings IN SHARE ROW EXCLUSIVE MODE;
    PERFORM recsys._delete_stale_embeddings();
    DELETE FROM recsys._product_features;
    IF NOT (recsys._get_settings()).tuned THEN
        RETURN;
    END IF;

    ANALYZE (SKIP_LOCKED) recsys._item_embeddings (item_id, min_shared);
    INSERT INTO recsys._product_features (
        product_no, buyers, recent_buyers, newest_buyers, light_buyers, close_neighbours, usual_votes, embedding_norm,
        product_id, embedding
    )
    WITH inbound_scores AS MATERIALIZED (
        SELECT neighbour AS product_no, sum(buyers * score::float8) AS inbound_score
        FROM (
            SELECT buyers, unnest(neighbours) AS neighbour, unnest(scores) AS score
            FROM recsys._neighbours INNER JOIN recsys._product_stats USING (product_id)
            WHERE scope = 'customer'
        ) AS pair
        GROUP BY neighbour
    )

    SELECT
        product_no,
        ln(buyers + 1),
        ln(recent / (SELECT growth FROM recsys._model_stats) + 0.3),
        ln(coalesce(newest_buyers, 0) + 0.3),
        -- A buyer with a longer history adds less to customer_norm.
        ln((coalesce(customer_norm, 0) + 0.01) / (buyers + 0.1)),
        ln(list_total + 0.1),
        ln(coalesce(inbound_score, 0) + 0.1),
        greatest((SELECT sqrt(sum(value::float8 ^ 2)) FROM unnest(embedding) AS value), 1e-6),
        product_id,
        embedding
    FROM recsys._product_stats
    INNER JOIN recsys._item_embeddings ON product_id = item_id
    LEFT JOIN inbound_scores USING (product_no)
    -- An embedding trained with a lower min_shared depends on pairs that are now forbidden.
    WHERE _item_embeddings.min_shared >= _publish_signals.min_shared
    ORDER BY product_no;
END;
$$;

COMMENT ON FUNCTION recsys._publish_signals IS 'Internal: rewrites _product_features, the per-product signals.';

CREATE OR REPLACE FUNCTION recsys._build_customer_profile(request recsys._list_request)
RETURNS recsys._customer_profile
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    seeds recsys._seed[] := request.seeds || recsys._resolve_seed_products(request, request.older_history);
    profile recsys._customer_profile;
BEGIN
    SELECT array_agg(product_no) FILTER (WHERE seed_weight > 0), ARRAY[%(embedding_sum)s]
    INTO profile.liked, profile.embedding
    FROM (
        -- Preferences change slowly, so the square root makes older seeds decay less than in the neighbour scores.
        SELECT product_no, embedding, sign(weight) * sqrt(abs(weight)) AS seed_weight
        FROM unnest(seeds) AS seed
        CROSS JOIN LATERAL (
            SELECT product_no, embedding FROM recsys._product_features WHERE product_id = seed.product_id OFFSET 0
        ) AS product
        OFFSET 0
    ) AS seed;
    profile.embedding_norm := (SELECT nullif(sqrt(sum(value::float8 ^ 2)), 0) FROM unnest(profile.embedding) AS value);
    -- For a short history, a smaller rerank window is as accurate and keeps the request fast.
    profile.rerank_size := least(32 + coalesce(cardinality(profile.liked), 0), 64);
    profile.rerank_depth := profile.rerank_size + coalesce(cardinality(profile.liked), 0);
    RETURN profile;
END;
$$;

COMMENT ON FUNCTION recsys._build_customer_profile IS 'Internal: the customer''s inputs to the signals.';

-- The rerank window is the first rerank_size candidates that are not in profile.liked. It ignores the filters, so an
-- item has the same score on every page and in why. profile_vector is profile.embedding, extracted once.
CREATE OR REPLACE FUNCTION recsys._compute_rerank_signals(
    candidates recsys._candidate[], profile recsys._customer_profile, profile_vector real[]
)
RETURNS TABLE (candidate_index bigint, product_no integer, signals recsys._signals)
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT candidate_index, product_no, ROW(
        ln(score),
        -- The factor 3 gives the cosine about the same variance as the logarithmic signals.
        coalesce(3 * (%(embedding_dot_product)s) / embedding_norm / profile.embedding_norm, 0),
        buyers, recent_buyers, newest_buyers, light_buyers, close_neighbours, usual_votes
    )::recsys._signals
    FROM (
        SELECT candidate_index, score, product.*
        FROM unnest(candidates[:profile.rerank_depth])
            WITH ORDINALITY AS candidate (item_id, product_no, score, candidate_index)
        CROSS JOIN LATERAL (
            SELECT * FROM recsys._product_features WHERE product_no = candidate.product_no OFFSET 0
        ) AS product
        WHERE candidate.product_no NOT IN (SELECT unnest(profile.liked))
        LIMIT profile.rerank_size
    ) AS rerank_window
$$;

COMMENT ON FUNCTION recsys._compute_rerank_signals IS 'Internal: the signals of each candidate in the rerank window.';

CALL recsys._allow('{analyst, app}', 'SELECT', '{_product_features}');
CALL recsys._allow('{builder}', 'MAINTAIN', '{_product_features}');

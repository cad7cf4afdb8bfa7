-- The end of step 3 if the tuned setting is on. Rerank the top candidates by a linear model over their signals.

-- Permutes the products in the rerank window, and leaves the score at each index unchanged. Variety, boosts and the
-- candidates after the window therefore see the same scores as without tuning.
CREATE OR REPLACE FUNCTION recsys._rerank_candidates(candidates recsys._candidate[], profile recsys._customer_profile)
RETURNS recsys._candidate[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    weights recsys._signals := jsonb_populate_record(
        '(0,0,0,0,0,0,0,0)'::recsys._signals, (SELECT jsonb_object_agg(signal, weight) FROM recsys.ranking_weights)
    );
    profile_vector real[] := profile.embedding;
    window_indexes integer[];
    product_nos integer[];
BEGIN
    SELECT array_agg(candidate_index ORDER BY candidate_index), array_agg(product_no ORDER BY (
        weights.votes * (signals).votes
        + weights.taste * (signals).taste
        + weights.buyers * (signals).buyers
        + weights.recent_buyers * (signals).recent_buyers
        + weights.newest_buyers * (signals).newest_buyers
        + weights.light_buyers * (signals).light_buyers
        + weights.close_neighbours * (signals).close_neighbours
        + weights.usual_votes * (signals).usual_votes
    ) DESC, candidate_index)
    INTO window_indexes, product_nos
    FROM recsys._compute_rerank_signals(candidates, profile, profile_vector);

    FOR i IN 1..coalesce(cardinality(window_indexes), 0) LOOP
        candidates[window_indexes[i]].product_no := product_nos[i];
    END LOOP;
    RETURN candidates;
END;
$$;

COMMENT ON FUNCTION recsys._rerank_candidates IS 'Internal: candidates, reordered by ranking_weights.';

CREATE OR REPLACE FUNCTION recsys._get_training_signals(customer_id text)
RETURNS TABLE (product_id text, signals jsonb)
LANGUAGE plpgsql STABLE PARALLEL SAFE
%(plan_for_requests)s
AS $$
DECLARE
    request recsys._list_request := recsys._build_request(customer_id, NULL);
    profile recsys._customer_profile := recsys._build_customer_profile(request);
    candidates recsys._candidate[];
BEGIN
    request.is_tuned := FALSE;
    candidates :=
        recsys._get_personal_candidates(request, recsys._get_best_seller_bonus(request), NULL, profile.rerank_depth);
    RETURN QUERY
    SELECT entry.candidate_id::text COLLATE "default", to_jsonb(rerank_window.signals)
    FROM recsys._compute_rerank_signals(candidates, profile, profile.embedding) AS rerank_window
    INNER JOIN unnest(recsys._filter_next_candidates(request, 'personal', candidates, 0, NULL)) AS entry
        ON entry.candidate_index = rerank_window.candidate_index;
END;
$$;

COMMENT ON FUNCTION recsys._get_training_signals IS 'Internal: the signals of a rerank window''s eligible products.';

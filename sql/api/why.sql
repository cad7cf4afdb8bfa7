CREATE OR REPLACE FUNCTION recsys.why(customer_id anycompatible, item_id text)
RETURNS SETOF recsys.reason
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10
%(plan_for_requests)s
AS $$
DECLARE
    request recsys._list_request := recsys._build_request(customer_id::text, NULL, include_owned => TRUE);
    product recsys._product_stats := (SELECT stats FROM recsys._lookup_product(item_id) AS stats);
    candidate recsys._candidate := (
        recsys._get_personal_candidates(request, recsys._get_best_seller_bonus(request), ARRAY[product.product_no], 1)
    )[1];
    total_score double precision := coalesce(
        ((recsys._filter_next_candidates(
            request, 'personal', ARRAY[ROW(item_id, candidate.product_no, candidate.score)::recsys._candidate], 0, 1
        ))[1]).score,
        candidate.score
    );
BEGIN
    PERFORM recsys._require(item_id IS NOT NULL, 'item_id must not be NULL.');

    RETURN QUERY
    SELECT row_number() OVER (ORDER BY seed_score DESC, seed_id COLLATE "C")::integer AS rank, seed_id, seed.title,
        seed_score, seed_score / sum(abs(seed_score)) OVER (), similarity, shared_customers
    FROM (
        -- Distributes the remainder of total_score (such as bonus and reranking) over the positive contributions.
        SELECT *, contribution + coalesce(
            (total_score - sum(contribution) OVER ()) * greatest(contribution, 0)
            / nullif(sum(greatest(contribution, 0)) OVER (), 0), 0
        ) AS seed_score
        FROM recsys._compute_reasons(request, product)
    ) AS reason
    LEFT JOIN recsys.items AS seed ON seed_id = seed.item_id
    ORDER BY rank;
END;
$$;

COMMENT ON FUNCTION recsys.why(anycompatible, text) IS
'The share of each item in the history of customer_id in the score that recommend gives item_id.';

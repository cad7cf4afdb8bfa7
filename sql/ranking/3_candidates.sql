-- Step 3. Generate a source's candidates, by descending score. contributions.sql has the other sources.

CREATE OR REPLACE FUNCTION recsys._get_personal_candidates(
    request recsys._list_request, bonus recsys._bonus, product_nos integer[], max_count integer
)
RETURNS recsys._candidate[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    profile recsys._customer_profile;
    candidates recsys._candidate[];
BEGIN
    -- Reranks before it filters by product_nos, because the rerank window must not depend on any filter.
    IF request.is_tuned THEN
        request.is_tuned := FALSE;
        profile := recsys._build_customer_profile(request);
        candidates := recsys._get_personal_candidates(
            request, bonus, NULL, CASE WHEN product_nos IS NULL THEN greatest(max_count, profile.rerank_depth) END
        );
        candidates := recsys._rerank_candidates(candidates, profile);
        IF product_nos IS NOT NULL THEN
            candidates := ARRAY(
                SELECT candidate FROM unnest(candidates) AS candidate
                WHERE product_no IN (SELECT unnest(product_nos)) IS TRUE
            );
        END IF;
        RETURN candidates[:max_count];
    END IF;

    RETURN ARRAY(
        SELECT ROW(NULL, product_no, score)::recsys._candidate
        FROM (
            SELECT * FROM recsys._sum_neighbour_scores(request, request.momentum, bonus)
            -- Referencing score keeps this condition above the aggregate, so it runs once for each product.
            WHERE product_nos IS NULL OR (product_no, score > 0) IN (SELECT unnest(product_nos), TRUE)
            ORDER BY score DESC, product_no
            LIMIT max_count
        ) AS top_products
    );
END;
$$;

COMMENT ON FUNCTION recsys._get_personal_candidates IS
'Internal: the seeds'' top neighbours, among product_nos if set.';

-- A result of exactly max_count candidates may be truncated. _fill_from_source then retries with a higher limit.
CREATE OR REPLACE FUNCTION recsys._get_candidates(source text, request recsys._list_request, max_count integer)
RETURNS recsys._candidate[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    product_nos integer[];
BEGIN
    IF request.has_all_matches AND source IN ('personal', 'all_time', 'trending') THEN
        product_nos := ARRAY(
            SELECT coalesce(match.product_no, (SELECT product_no FROM recsys._lookup_product(item_id)), 0)
            FROM unnest(request.matches) AS match WHERE score > 0
        );
    END IF;

    CASE source
        WHEN 'personal' THEN
            RETURN recsys._get_personal_candidates(
                request, recsys._get_best_seller_bonus(request), product_nos, max_count
            );
        WHEN 'popular', 'catalogue' THEN
            RETURN recsys._get_best_sellers(request, source = 'popular', max_count);
        WHEN 'nearby' THEN
            -- The best sellers in the category of the seed with the highest weight.
            RETURN ARRAY(
                SELECT ROW(top_item.item_id, NULL, popularity)::recsys._candidate
                FROM (
                    SELECT item_id FROM unnest(request.seeds) WHERE weight > 0 ORDER BY weight DESC, item_id LIMIT 1
                ) AS seed
                CROSS JOIN LATERAL recsys._lookup_item(seed.item_id) AS item
                CROSS JOIN LATERAL recsys._read_top_items(recsys._make_category_facet(item.category), 100) AS top_item
                WHERE popularity > 0
                ORDER BY popularity DESC, top_item.item_id
            );
        WHEN 'all_time' THEN
            RETURN ARRAY(
                SELECT ROW(product_id, product_no, buyers)::recsys._candidate
                FROM (
                    (
                        SELECT * FROM recsys._product_stats WHERE product_nos IS NULL
                        ORDER BY buyers DESC, product_no
                        LIMIT max_count
                    )
                    UNION ALL
                    SELECT _product_stats.*
                    FROM unnest(product_nos) AS matched_no INNER JOIN recsys._product_stats ON product_no = matched_no
                ) AS product
                WHERE buyers > 0
                ORDER BY buyers DESC, product_no
                LIMIT max_count
            );
        WHEN 'trending' THEN
            RETURN ARRAY(
                SELECT ROW(product_id, product_no, trend_significance)::recsys._candidate FROM recsys._product_stats
                WHERE trend_significance IS NOT NULL
                    AND (product_nos IS NULL OR product_no IN (SELECT unnest(product_nos)))
                ORDER BY trend_significance DESC, product_no
                LIMIT max_count
            );
    END CASE;
END;
$$;

COMMENT ON FUNCTION recsys._get_candidates IS 'Internal: the top max_count candidates of source.';

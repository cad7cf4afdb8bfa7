-- Step 2 for the sources that have few enough contributions to keep them all. _explain_entries reuses them.

-- Reads only the top-N list of each facet, which bounds the cost however common a title word is.
CREATE OR REPLACE FUNCTION recsys._score_by_content(seeds recsys._seed[])
RETURNS TABLE (seed_id text, item_id text, contribution double precision)
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT seed.item_id, candidate.item_id, sum(seed.weight * feature.weight * candidate.strength)
    FROM (SELECT * FROM unnest(seeds) WHERE weight > 0 ORDER BY weight DESC, item_id LIMIT 5) AS seed
    CROSS JOIN LATERAL (
        SELECT DISTINCT facet, weight
        FROM recsys._lookup_item(seed.item_id) AS item, recsys._list_content_facets(item) AS item_facet (facet, weight)
        ORDER BY weight DESC, facet
        LIMIT 20
    ) AS feature
    CROSS JOIN LATERAL (
        -- A facet with fewer items has more weight. Within a facet, a more popular item has slightly more.
        SELECT item_id, (1 - rank() OVER (ORDER BY max(popularity) DESC) / 200.0) / ln(1 + count(*) OVER ()) AS strength
        FROM recsys._read_top_items(feature.facet, 50)
        GROUP BY item_id
    ) AS candidate
    GROUP BY seed.item_id, candidate.item_id
$$;

COMMENT ON FUNCTION recsys._score_by_content IS
'Internal: scores the items that share a creator, tag, category or title word with the top five seeds.';

-- A feature rule matches the seed that its for_item_id names or, if that is NULL, seeds with similar content.
CREATE OR REPLACE FUNCTION recsys._score_featured_items(request recsys._list_request)
RETURNS recsys._contribution[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    contributions recsys._contribution[];
BEGIN
    IF NOT EXISTS (SELECT FROM recsys._active_rules WHERE action = 'feature') THEN
        RETURN '{}';
    END IF;

    contributions := ARRAY(
        WITH liked_seeds AS MATERIALIZED (
            SELECT seed.item_id AS seed_id, category_facet, words
            FROM unnest(request.seeds) AS seed INNER JOIN recsys._product_stats USING (product_id)
            WHERE weight > 0
        ),

        matches AS (
            SELECT seed_id, rule.item_id, 2 AS relevance
            FROM recsys._list_liked_ids(request) AS liked
            INNER JOIN recsys._active_rules AS rule ON liked.id COLLATE "C" = rule.for_item_id
            WHERE action = 'feature'
            UNION ALL
            SELECT seed_id, item_id, title_similarity + CASE WHEN category_facet = featured.facet THEN 0.25 ELSE 0 END
            FROM (
                SELECT rule.item_id, recsys._make_category_facet(item.category) AS facet,
                    recsys._compute_title_weights(ARRAY(SELECT * FROM recsys._tokenize_title(item.title))) AS title
                FROM recsys._active_rules AS rule, recsys._lookup_item(rule.item_id) AS item
                WHERE action = 'feature' AND for_item_id IS NULL
                OFFSET 0
            ) AS featured, liked_seeds, recsys._compute_title_similarity(title, words)
        )

        SELECT ROW(seed_id, item_id, NULL, max(relevance), 'featured')::recsys._contribution
        FROM matches WHERE relevance >= 0.25
        GROUP BY seed_id, item_id
    );

    -- Keeps the top two eligible items, so that many feature rules cannot fill the whole list.
    RETURN ARRAY(
        SELECT featured FROM unnest(contributions) AS featured
        WHERE item_id = ANY(ARRAY(
            SELECT candidate_id FROM unnest(recsys._filter_next_candidates(
                request, 'featured', recsys._sum_contributions(contributions, request), 0, 2
            ))
        ))
    );
END;
$$;

COMMENT ON FUNCTION recsys._score_featured_items IS 'Internal: scores the two most relevant featured items.';

CREATE OR REPLACE FUNCTION recsys._get_contributions(source text, request recsys._list_request)
RETURNS recsys._contribution[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
BEGIN
    CASE source
        WHEN 'similar', 'next' THEN
            RETURN recsys._score_by_evidence(request, source);
        WHEN 'together' THEN
            RETURN recsys._add_customer_pairs(recsys._score_by_evidence(request, source), request);
        WHEN 'alternative' THEN
            RETURN ARRAY(
                SELECT recsys._score_alternatives(ROW(seed.*)::recsys._seed) FROM unnest(request.seeds[:10]) AS seed
            );
        WHEN 'featured' THEN
            RETURN recsys._score_featured_items(request);
        WHEN 'content' THEN
            RETURN ARRAY(
                SELECT ROW(seed_id, item_id, NULL, contribution, source)::recsys._contribution
                FROM recsys._score_by_content(request.seeds)
            );
        WHEN 'pinned' THEN
            -- The oldest pin gets the highest score.
            RETURN ARRAY(
                SELECT ROW(
                    liked.seed_id, pin.item_id, NULL, 1.0 / dense_rank() OVER (ORDER BY pin.rule_id), source
                )::recsys._contribution
                FROM recsys._list_liked_ids(request) AS liked
                INNER JOIN recsys._active_rules AS pin ON liked.id COLLATE "C" = pin.for_item_id
                WHERE pin.action = 'pin'
            );
        ELSE
            RETURN NULL;
    END CASE;
END;
$$;

COMMENT ON FUNCTION recsys._get_contributions IS 'Internal: the contributions of source, or NULL if it keeps none.';

CREATE OR REPLACE FUNCTION recsys._sum_contributions(contributions recsys._contribution[], request recsys._list_request)
RETURNS recsys._candidate[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    best_seller_bonus recsys._bonus := recsys._get_best_seller_bonus(request);
    history_bonus recsys._bonus := request.history_bonus;
BEGIN
    RETURN ARRAY(
        SELECT ROW(item_id, product_no, score)::recsys._candidate
        FROM (
            SELECT item_id, product_no, (
                CASE WHEN min(source) IN ('pinned', 'featured') THEN max(contribution) ELSE sum(contribution) END
                -- The bonus is reduced and capped, or best sellers would fill the list for a cart of rare items.
                + least(recsys._get_product_bonus(product_no, best_seller_bonus) / 4, 50 * sum(contribution))
            ) * (1 + recsys._get_product_bonus(product_no, history_bonus)) AS score
            FROM unnest(contributions)
            GROUP BY product_no, item_id
            -- Positive and negative contributions that cancel out leave a rounding error, not zero.
            HAVING sum(contribution) > 1e-9 * max(contribution) AND sum(contribution) > 0
        ) AS total
        ORDER BY score DESC, product_no, item_id
    );
END;
$$;

COMMENT ON FUNCTION recsys._sum_contributions IS 'Internal: sums contributions into candidates, by descending score.';

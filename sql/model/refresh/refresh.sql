-- A refresh runs the steps of sql/model/build on the changed rows, in one transaction. Readers see all of it or
-- none, and a failure leaves the change log intact. A statement here may see writes that are newer than the
-- entries that were applied. Those are still in the change log, so the next refresh completes them.

-- A pair appears in two lists. If only one of its products is dirty, the other's list gets just that pair's new score.
CREATE OR REPLACE FUNCTION recsys._refresh_pairs(
    config recsys.settings, chunk_scope recsys._scope, changed_chunks recsys._chunks[], dirty_products integer[],
    chunk_tids tid[]
)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    radius integer := coalesce(config.pair_window, 1000000000);
BEGIN
    INSERT INTO recsys._staged_lists (scope, product_no, neighbours, scores, shared_customers)
    WITH rescored AS MATERIALIZED (
        SELECT pairing.*, sample.product_no, pair.*
        FROM recsys._sample_buyers(chunk_scope, config, 1, 1, dirty_products, chunk_tids) AS sample
        CROSS JOIN LATERAL (
            SELECT * FROM recsys._norms WHERE scope = chunk_scope AND product_no = sample.product_no OFFSET 0
        ) AS norm
        CROSS JOIN LATERAL recsys._list_pair_scopes(norm.scope, config) AS pairing
        CROSS JOIN LATERAL recsys._score_pairs(
            ROW(sample.*)::recsys._sample, direction, ROW(norm.*)::recsys._norms, NULL, config
        ) AS pair
    ),

    changed_pairs AS (
        SELECT DISTINCT scope, products[index] AS product_no, neighbour, TRUE AS is_changed
        FROM (
            SELECT products, generate_series(first_index, last_index) AS index
            FROM unnest(changed_chunks) WHERE scope = chunk_scope
        ) AS occurrence
        CROSS JOIN recsys._list_pair_scopes(chunk_scope, config)
        CROSS JOIN LATERAL unnest(products[index - radius:index + radius * (1 + direction)]) AS neighbour
        WHERE direction <= 0 AND products[index] = ANY(dirty_products) AND neighbour <> ALL(dirty_products)
    ),

    list_updates (list_scope, owner_no, pairs, replaced_nos) AS (
        SELECT scope, product_no, array_agg(ROW(neighbour, score, shared_customers)::recsys._pair), NULL
        FROM rescored WHERE direction >= 0 GROUP BY scope, product_no
        UNION ALL
        SELECT scope, neighbour,
            array_agg(ROW(product_no, reverse_score, shared_customers)::recsys._pair) FILTER (WHERE reverse_score > 0),
            array_agg(product_no)
        FROM (
            SELECT * FROM changed_pairs
            FULL JOIN (SELECT * FROM rescored WHERE direction <= 0) AS incoming USING (product_no, neighbour, scope)
            OFFSET 0
        ) AS pair
        WHERE is_changed
        GROUP BY scope, neighbour
    )

    SELECT list_scope, owner_no, list.*
    FROM list_updates
    LEFT JOIN LATERAL (
        SELECT * FROM recsys._neighbours
        WHERE replaced_nos IS NOT NULL AND scope = list_scope
            AND product_id = (SELECT product_id FROM recsys._product_stats WHERE product_no = owner_no)
        OFFSET 0
    ) AS stored ON TRUE
    CROSS JOIN LATERAL (
        SELECT _norms AS norm, pairs || '{}' || ARRAY(
            SELECT ROW(pair.*)::recsys._pair
            FROM (
                SELECT unnest(stored.neighbours) AS neighbour, unnest(stored.scores), unnest(stored.shared_customers)
            ) AS pair
            WHERE neighbour <> ALL(replaced_nos)
        ) AS scored_pairs
        FROM recsys._norms
        WHERE scope = chunk_scope AND product_no = owner_no AND (pairs IS NOT NULL OR stored.neighbours && replaced_nos)
        OFFSET 0
    ) AS merged
    CROSS JOIN LATERAL recsys._select_top_pairs(NULL, NULL, scored_pairs, norm, NULL, config) AS list
    WHERE (list.neighbours, list.scores) IS DISTINCT FROM (stored.neighbours, stored.scores);
END;
$$;

COMMENT ON FUNCTION recsys._refresh_pairs IS 'Internal: step 4 for dirty_products, and for their changed pairs.';

CREATE OR REPLACE FUNCTION recsys._refresh_model(config recsys.settings, part integer, part_count integer)
RETURNS void
LANGUAGE plpgsql
%(plan_for_lookups)s
AS $$
DECLARE
    applied record := recsys._apply_change_log(config);
    dirty_products integer[] := ARRAY(SELECT product_no FROM recsys._products_to_refresh);
    item_ids text[] := applied.renumbered_ids
        || ARRAY(SELECT item_id FROM recsys._item_numbers WHERE product_no = ANY(dirty_products));
    chunk_tids tid[];
BEGIN
    DELETE FROM recsys._dirty_products WHERE product_no = ANY(dirty_products);

    -- Only a rebuild moves the clock across a gap of four half-lives: see _compute_model_clock.
    UPDATE recsys._staged_build SET (clock, growth) = (
        SELECT coalesce(max(occurred_at), totals.clock), totals.growth * 2 ^ coalesce(
            date_part('epoch', max(occurred_at) - totals.clock) / date_part('epoch', config.momentum_half_life), 0
        )
        FROM (
            SELECT item_id, purchased_at FROM recsys.purchases
            UNION ALL
            SELECT item_id, rated_at FROM recsys.ratings WHERE (SELECT max(item_id) FROM recsys.purchases) IS NULL
        ) AS line (item_id, occurred_at)
        WHERE item_id = ANY(item_ids)
            AND occurred_at BETWEEN totals.clock AND least(totals.clock + 4 * config.momentum_half_life, now())
    )
    FROM recsys._model_stats AS totals;

    PERFORM recsys._read_buyers(config, 1, 1, item_ids => item_ids);

    chunk_tids := ARRAY(
        SELECT stored.ctid
        FROM (
            -- The chunk keys of one history or order differ only in their low 31 bits.
            SELECT unnest(recsys._get_chunk_scopes()),
                recsys._hash_buyer(customer_id, recsys._make_order_key(source, order_id)),
                unnest(ARRAY[0, recsys._hash_order(source, order_id) >> 31 << 31])
            FROM recsys.purchases WHERE item_id = ANY(item_ids)
            UNION
            SELECT 'customer', recsys._hash_buyer(customer_id, NULL), 0
            FROM recsys.ratings WHERE item_id = ANY(item_ids)
            ORDER BY 1, 2, 3
        ) AS key_range (scope, buyer, first_chunk)
        CROSS JOIN LATERAL (
            SELECT ctid FROM recsys._chunks
            WHERE scope = key_range.scope AND buyer = key_range.buyer
                AND chunk BETWEEN first_chunk AND first_chunk + 2147483647
            OFFSET 0
        ) AS stored
    );
    PERFORM recsys._refresh_pairs(config, scope, applied.changed_chunks, dirty_products, chunk_tids)
    FROM unnest(recsys._get_chunk_scopes()) AS scope;

    -- The facet index also lists these products' unsold variants, both current and former.
    PERFORM recsys._publish(config, 1, 1, dirty_products, ARRAY(
        SELECT DISTINCT unnest(recsys._list_aliases(id))
        FROM unnest(
            item_ids || ARRAY(SELECT group_id FROM recsys._product_stats WHERE product_no = ANY(dirty_products))
        ) AS id
        WHERE id IS NOT NULL
    ));
END;
$$;

COMMENT ON FUNCTION recsys._refresh_model IS 'Internal: applies the change log, and republishes the dirty products.';

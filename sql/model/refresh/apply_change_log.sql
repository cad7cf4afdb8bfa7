-- The first half of a refresh: steps 1 to 3, for the items and buyers in the change log.

CREATE OR REPLACE FUNCTION recsys._update_item_numbers(item_ids text[])
RETURNS TABLE (item_id text, old_no integer, new_no integer)
LANGUAGE plpgsql
AS $$
#variable_conflict use_column
DECLARE
    -- item_ids, with their current and their former variants.
    affected_ids text[] := ARRAY(
        SELECT unnest(recsys._list_aliases(id)) COLLATE "C" FROM unnest(item_ids) AS id
        UNION
        SELECT item_id FROM recsys._item_numbers
        WHERE product_no = ANY(ARRAY(SELECT product_no FROM recsys._item_numbers WHERE item_id = ANY(item_ids)))
    );
    old_rows recsys._item_numbers[] := ARRAY(
        SELECT _item_numbers FROM recsys._item_numbers WHERE item_id = ANY(affected_ids)
    );
    new_rows recsys._item_numbers[] := ARRAY(SELECT recsys._assign_product_numbers(old_rows || ARRAY(
        SELECT ROW(NULL, NULL, NULL, NULL, id, NULL, NULL)::recsys._item_numbers FROM unnest(affected_ids) AS id
        WHERE id NOT IN (SELECT item_id FROM unnest(old_rows)) AND (
            EXISTS (SELECT FROM recsys.purchases WHERE item_id = id)
            OR EXISTS (SELECT FROM recsys.ratings WHERE item_id = id)
        )
    )));
BEGIN
    DELETE FROM recsys._item_numbers WHERE item_id = ANY(affected_ids);
    INSERT INTO recsys._item_numbers (
        dormant_since, dormant_from, product_no, has_variants, item_id, product_id, group_id
    )
    SELECT * FROM unnest(new_rows);

    RETURN QUERY
    SELECT item_id, old_row.product_no, new_row.product_no
    FROM unnest(old_rows) AS old_row FULL JOIN unnest(new_rows) AS new_row USING (item_id)
    WHERE (old_row.product_no, old_row.group_id) IS DISTINCT FROM (new_row.product_no, new_row.group_id);
END;
$$;

COMMENT ON FUNCTION recsys._update_item_numbers IS
'Internal: step 1 for item_ids. Returns the items whose product_no or group_id changed.';

-- It compares the buyers' current rows with their stored chunks, so applying a change twice is harmless.
CREATE OR REPLACE FUNCTION recsys._refresh_chunks(config recsys.settings, entries recsys.pending[])
RETURNS recsys._chunks[]
LANGUAGE plpgsql
AS $$
DECLARE
    buyer_hashes bigint[] := ARRAY(
        SELECT DISTINCT
            coalesce(erased_buyer, recsys._hash_buyer(customer_id, recsys._make_order_key(source, order_id)))
        FROM unnest(entries)
    );
    customer_ids text[] := recsys._expand_id_spellings(ARRAY(SELECT DISTINCT customer_id FROM unnest(entries)));
    guest_order_ids text[] := ARRAY(SELECT DISTINCT order_id FROM unnest(entries) WHERE customer_id IS NULL);
    scopes recsys._scope[] := recsys._get_chunk_scopes();
    old_chunks recsys._chunks[];
BEGIN
    WITH deleted AS (
        DELETE FROM recsys._chunks WHERE scope = ANY(scopes) AND buyer = ANY(buyer_hashes) RETURNING _chunks
    )
    SELECT array_agg(_chunks) INTO old_chunks FROM deleted;

    PERFORM recsys._read_buyers(config, 1, 1, buyer_hashes, customer_ids => customer_ids);
    PERFORM recsys._read_buyers(config, 1, 1, buyer_hashes, order_ids => guest_order_ids);

    RETURN ARRAY(
        SELECT ROW(
            buyer, chunk, sum(sign) * weight, scope, first_index, last_index, is_guest, products, interests, days
        )::recsys._chunks
        FROM (
            SELECT -1 AS sign, * FROM unnest(old_chunks)
            UNION ALL
            SELECT 1, * FROM recsys._chunks WHERE scope = ANY(scopes) AND buyer = ANY(buyer_hashes)
        ) AS versions
        GROUP BY buyer, chunk, weight, scope, first_index, last_index, is_guest, products, interests, days
        HAVING sum(sign) <> 0
    );
END;
$$;

COMMENT ON FUNCTION recsys._refresh_chunks IS
'Internal: step 2 for the buyers in entries. Returns the changed chunks, the old versions with negated weights.';

CREATE OR REPLACE FUNCTION recsys._apply_change_log(
    config recsys.settings, OUT renumbered_ids text[], OUT changed_chunks recsys._chunks[]
)
LANGUAGE plpgsql
AS $$
DECLARE
    entries recsys.pending[];
    -- A change count at which any product is in _products_to_refresh.
    forced_changes constant bigint := 1e9;
BEGIN
    WITH deleted AS (
        DELETE FROM recsys.pending
        WHERE ctid = ANY(ARRAY(SELECT ctid FROM recsys.pending WHERE kind <> 'bulk' FOR UPDATE SKIP LOCKED))
        RETURNING pending
    )
    SELECT coalesce(array_agg(pending), '{}') INTO entries FROM deleted;

    UPDATE recsys.builds SET changes = (SELECT count(*) FROM unnest(entries) AS entry WHERE entry.kind = 'line')
    WHERE build_id = (SELECT build_id FROM recsys._latest_build);
    UPDATE recsys._model_stats SET refreshed_changes = refreshed_changes + cardinality(entries);

    WITH regrouped AS (
        SELECT * FROM recsys._update_item_numbers(ARRAY(
            SELECT DISTINCT item_id FROM unnest(entries) AS entry
            WHERE kind = 'catalogue' OR NOT EXISTS (SELECT FROM recsys._item_numbers WHERE item_id = entry.item_id)
        ))
    ),

    marked_dirty AS (
        INSERT INTO recsys._dirty_products (product_no, changes)
        SELECT DISTINCT product_no, forced_changes FROM regrouped, unnest(ARRAY[old_no, new_no]) AS product_no
        WHERE product_no IS NOT NULL
        ON CONFLICT (product_no) DO UPDATE SET changes = excluded.changes
    )
    SELECT ARRAY(SELECT item_id FROM regrouped WHERE old_no IS DISTINCT FROM new_no) INTO renumbered_ids;

    -- An erasure forces even a best seller to refresh, since one of its pairs may now be below min_shared.
    INSERT INTO recsys._dirty_products AS dirty (product_no, changes)
    SELECT product_no, CASE WHEN count(erased_buyer) > 0 THEN forced_changes ELSE count(*) END
    FROM unnest(entries) INNER JOIN recsys._item_numbers USING (item_id)
    WHERE kind = 'line'
    GROUP BY product_no
    ON CONFLICT (product_no) DO UPDATE SET changes = dirty.changes + excluded.changes;

    -- A renumbered item changes the chunks of everyone who ever bought or rated it.
    changed_chunks := recsys._refresh_chunks(config, entries || ARRAY(
        SELECT ROW(NULL, NULL, NULL, NULL, customer_id, order_id, source, NULL)::recsys.pending
        FROM (
            SELECT customer_id, order_id, source FROM recsys.purchases WHERE item_id = ANY(renumbered_ids)
            UNION ALL
            SELECT customer_id, NULL, NULL FROM recsys.ratings WHERE item_id = ANY(renumbered_ids)
        ) AS line
    ));
    PERFORM recsys._add_chunk_norms(config, 1, 1, changed_chunks), recsys._update_category_pair_counts(changed_chunks);
END;
$$;

COMMENT ON FUNCTION recsys._apply_change_log IS 'Internal: drains pending into _chunks, _norms and _dirty_products.';

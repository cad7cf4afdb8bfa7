-- The next refresh subtracts the customer's chunks from the model. Until then they are stored under a random key
-- or, if a build may be reading them, under the hash of customer_id.
CREATE OR REPLACE FUNCTION recsys._erase_from_chunks(customer_id text)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    erased_key bigint := recsys._hash_buyer(customer_id, NULL);
    -- The lock stops a build from starting. Only READ COMMITTED is sure to see a build that has started.
    is_locked boolean := current_setting('transaction_isolation') = 'read committed'
        AND pg_try_advisory_xact_lock_shared(recsys._get_lock_key('builds'));
BEGIN
    IF is_locked AND NOT EXISTS (SELECT FROM recsys._latest_build WHERE state = 'running') THEN
        erased_key := uuid_hash_extended(gen_random_uuid(), 0);
        UPDATE recsys._chunks SET buyer = erased_key, chunk = uuid_hash_extended(gen_random_uuid(), 0)
        WHERE scope = ANY(recsys._get_chunk_scopes())
            AND buyer = recsys._hash_buyer(_erase_from_chunks.customer_id, NULL);
    END IF;
    UPDATE recsys.pending SET erased_buyer = erased_key, customer_id = NULL, order_id = NULL, source = NULL
    WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM recsys.pending AS line
        WHERE coalesce(erased_buyer, hashtextextended(line.customer_id, 0))
            = recsys._hash_buyer(_erase_from_chunks.customer_id, NULL)
        -- A locked row is being deleted by a refresh.
        FOR UPDATE SKIP LOCKED
    ));
END;
$$;

COMMENT ON FUNCTION recsys._erase_from_chunks IS 'Internal: removes customer_id from _chunks and the change log.';

-- A shared browser's id may have been merged into another customer since, or erased. Its later rows are then not
-- customer_id's.
CREATE OR REPLACE FUNCTION recsys._find_merged_ids(customer_id text)
RETURNS TABLE (from_id text, into_id text, merged_at timestamptz, is_latest boolean)
LANGUAGE sql STABLE
AS $$
    SELECT from_id, into_id, merged_at, recsys._get_merge_target(from_id) IS NOT NULL AND NOT EXISTS (
        SELECT FROM recsys.merged_customers AS later
        WHERE later.from_id = merged.from_id AND later.merged_at > merged.merged_at
    )
    FROM (
        SELECT * FROM recsys.merged_customers WHERE into_id = ANY(recsys._list_id_spellings(customer_id))
        UNION ALL
        SELECT * FROM recsys.merged_customers
        WHERE strpos(into_id, '@') > 1 AND into_id <> lower(into_id)
            AND lower(into_id) = ANY(ARRAY(SELECT lower(unnest(recsys._list_id_spellings(customer_id)) COLLATE "C")))
        UNION ALL
        -- The index folds only A to Z, so a non-ASCII email needs a scan.
        SELECT * FROM recsys.merged_customers
        WHERE customer_id ~ '@' AND customer_id ~ '[^ -~]' AND into_id ~ '[^ -~]'
            AND recsys._normalize_customer_id(into_id) = recsys._normalize_customer_id(customer_id)
    ) AS merged
$$;

COMMENT ON FUNCTION recsys._find_merged_ids IS 'Internal: returns the merges into any spelling of customer_id.';

CREATE OR REPLACE FUNCTION recsys._record_erasure(kind text, id text, erasure_times timestamptz[])
RETURNS void
LANGUAGE sql STRICT
AS $$
    INSERT INTO recsys._erasures AS known (digest, times)
    SELECT recsys._compute_erasure_digest(salt, kind, id), erasure_times FROM recsys._erasure_salt
    ON CONFLICT (digest) DO UPDATE
    SET times = coalesce(known.times, CASE kind WHEN 'customer' THEN ARRAY[known.erased_at] END) || excluded.times
$$;

COMMENT ON FUNCTION recsys._record_erasure IS
'Internal: stores the digest of a customer or an order, for ingest step 1.';

CREATE OR REPLACE FUNCTION recsys._is_erased(customer_id text)
RETURNS boolean
LANGUAGE plpgsql STABLE SECURITY DEFINER
%(plan_for_lookups)s
AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM recsys._erasure_salt, recsys._list_owner_changes(salt, customer_id) WHERE into_id IS NULL
    );
END;
$$;

COMMENT ON FUNCTION recsys._is_erased IS 'Internal: whether customer_id has ever been erased.';

CREATE OR REPLACE FUNCTION recsys._erase_rows(
    customer_id text, OUT ids text[], OUT was_stored boolean, OUT exports_left regclass[]
)
LANGUAGE plpgsql SECURITY DEFINER
%(plan_for_lookups)s
AS $$
DECLARE
    jobs constant text[] := '{load, classic, export}';
    merge_targets text;
    target record;
BEGIN
    PERFORM recsys._require(customer_id <> '', 'customer_id must not be NULL or empty.');
    IF current_setting('recsys.has_merged', TRUE) = 'on' THEN
        -- A load, an export or a clustering may be waiting for that merge, so waiting for it would deadlock.
        IF cardinality(ARRAY(SELECT name FROM recsys._row_locks WHERE name = ANY(jobs) FOR SHARE SKIP LOCKED)) < 3 THEN
            RAISE serialization_failure USING
                MESSAGE = 'A load, export or clustering is in progress, and this transaction has merged customers.',
                HINT = 'Commit, and erase in a new transaction.';
        END IF;
    END IF;
    PERFORM recsys._acquire_shared_locks(VARIADIC jobs);
    PERFORM recsys._acquire_exclusive_lock(recsys._get_customer_lock_name(customer_id));
    ids := recsys._list_id_spellings(customer_id) || ARRAY(
        SELECT unnest(CASE WHEN is_latest THEN recsys._list_id_spellings(from_id) END || into_id)
        FROM recsys._find_merged_ids(customer_id)
    );
    IF strpos(ids::text, '@') > 0 THEN
        -- These tables may still hold a spelling whose purchases have been deleted.
        ids := ids || ARRAY(
            SELECT DISTINCT id
            FROM (
                SELECT cancelled_orders.customer_id FROM recsys.cancelled_orders
                UNION ALL
                SELECT _returns.customer_id FROM recsys._returns
                UNION ALL
                SELECT pending.customer_id FROM recsys.pending
            ) AS stored (id)
            WHERE id <> ALL(ids) AND recsys._normalize_customer_id(id) = ANY(ids)
        );
    END IF;
    -- Up to 8 digits with no punctuation are a customer number, not a phone number.
    IF customer_id ~ '^[-+(). 0-9]+$' AND customer_id !~ '^[0-9]{1,8}$' THEN
        SELECT ids || array_remove(ARRAY[recsys._make_phone_id(salt, customer_id)], NULL) INTO ids
        FROM recsys._erasure_salt;
    END IF;

    PERFORM recsys._record_erasure('customer', recsys._normalize_customer_id(id), array_agg(DISTINCT erased_at))
    FROM (
        SELECT unnest(ids), clock_timestamp()
        UNION ALL
        SELECT from_id, merged_at FROM recsys._find_merged_ids(customer_id) WHERE NOT is_latest
    ) AS erased (id, erased_at)
    GROUP BY recsys._normalize_customer_id(id);

    WITH
        deleted_purchases AS (DELETE FROM recsys.purchases WHERE purchases.customer_id = ANY(ids) RETURNING *),
        deleted_cancellations AS (
            DELETE FROM recsys.cancelled_orders AS cancelled
            -- A row of version 0.2.0 has only a hash, so it is known by the lines that are left of its order.
            WHERE ctid = ANY(ARRAY(
                SELECT ctid FROM recsys.cancelled_orders AS own WHERE own.customer_id = ANY(ids)
                UNION ALL
                SELECT own.ctid FROM deleted_purchases AS line
                INNER JOIN recsys.cancelled_orders AS own USING (order_id)
                WHERE own.source = coalesce(line.source, '') AND buyer_tag = recsys._compute_buyer_tag(line.customer_id)
            ))
            RETURNING *
        ),
        deleted_ratings AS (DELETE FROM recsys.ratings WHERE ratings.customer_id = ANY(ids) RETURNING 1),
        deleted_events AS (DELETE FROM recsys.events WHERE events.customer_id = ANY(ids) RETURNING 1),
        deleted_impressions AS (DELETE FROM recsys.impressions WHERE impressions.customer_id = ANY(ids) RETURNING 1),
        deleted_merges AS (DELETE FROM recsys.merged_customers WHERE into_id = ANY(ids) RETURNING 1),
        deleted_returns AS (DELETE FROM recsys._returns WHERE _returns.customer_id = ANY(ids)),
        deleted_rejects AS (
            DELETE FROM recsys.sync_rejects USING unnest(ids) AS id WHERE sync_rejects.customer_id = id
        ),
        deleted_vectors AS (DELETE FROM recsys._customer_vectors WHERE _customer_vectors.customer_id = ANY(ids)),
        erased_orders AS (
            SELECT recsys._record_erasure('order', order_key, array_agg(DISTINCT placed_at))
            FROM (
                SELECT source, order_id, purchased_at FROM deleted_purchases
                UNION ALL
                -- Without a time, it would match every guest's order with its number.
                SELECT source, order_id, placed_at FROM deleted_cancellations WHERE placed_at IS NOT NULL
            ) AS line (source, order_id, placed_at),
                recsys._make_order_key(source, recsys._strip_order_suffix(order_id)) AS order_key
            GROUP BY order_key
        )
    SELECT count(*) > 0 OR EXISTS (TABLE deleted_ratings) OR EXISTS (TABLE deleted_events)
        OR EXISTS (TABLE deleted_merges) OR EXISTS (TABLE deleted_impressions)
    INTO was_stored
    FROM erased_orders;

    -- Checked after the deletes, because they wait for any concurrent merge of these rows to commit.
    SELECT string_agg(DISTINCT quote_literal(into_id), ' and ') INTO merge_targets
    FROM recsys.merged_customers
    WHERE from_id = ANY(recsys._list_id_spellings(customer_id));
    PERFORM recsys._require(merge_targets IS NULL, format(
        '%1$L was merged into %2$s, and their rows can''t be separated, so nothing was erased. '
        'To erase the whole person, forget %2$s.', customer_id, merge_targets
    ));

    DELETE FROM recsys.segment_members AS member WHERE member.customer_id = ANY(ids);
    IF customer_id LIKE '%@%' THEN
        -- Segment members can be inserted manually, with a spelling that no other table has.
        DELETE FROM recsys.segment_members AS member
        WHERE strpos(member.customer_id, '@') > 1 AND recsys._normalize_customer_id(member.customer_id) = ANY(ids);
    END IF;
    PERFORM recsys._erase_from_chunks(id) FROM unnest(ids) AS id;

    exports_left := '{}';
    FOR target IN SELECT export, id_column, relowner FROM recsys._exports INNER JOIN pg_class ON oid = export LOOP
        IF recsys._find_missing_grants(target.export, recsys._get_schema_owner()) IS NOT NULL THEN
            exports_left := exports_left || target.export;
        ELSIF pg_has_role(target.relowner, recsys._get_schema_owner(), 'MEMBER') THEN
            was_stored := recsys._erase_from_export(target.export, target.id_column, ids) OR was_stored;
        ELSIF recsys._is_safe_to_delete_from(target.export, target.id_column) THEN
            was_stored := recsys._erase_from_export(target.export, target.id_column, ids) OR was_stored;
        ELSE
            exports_left := exports_left || target.export;
        END IF;
    END LOOP;
END;
$$;

COMMENT ON FUNCTION recsys._erase_rows IS
'Internal: erases customer_id with the owner''s privileges. exports_left lists the exports that it had to skip.';

-- The cast to text may be user-defined, so it runs here and not inside the SECURITY DEFINER function.
CREATE OR REPLACE FUNCTION recsys.forget_customer(customer_id anycompatible)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    erasure record := recsys._erase_rows(customer_id::text);
    was_stored boolean := erasure.was_stored;
    target record;
    missing_grants text;
BEGIN
    FOR target IN SELECT * FROM recsys._exports WHERE export = ANY(erasure.exports_left) LOOP
        missing_grants := recsys._find_missing_grants(target.export, quote_ident(current_user)::regrole);
        IF missing_grants IS NOT NULL THEN
            RAISE insufficient_privilege USING
                MESSAGE = format('Permission denied to delete from the export %s. Nothing was erased.', target.export),
                HINT = 'Drop it, or have its owner run: ' || missing_grants;
        END IF;
        was_stored := recsys._erase_from_export(target.export, target.id_column, erasure.ids) OR was_stored;
    END LOOP;
    IF NOT was_stored THEN
        RAISE NOTICE 'Nothing is stored under this id. From now on, its older rows are skipped.';
    END IF;
END;
$$;

COMMENT ON FUNCTION recsys.forget_customer IS
'Erases the purchases, ratings, events, impressions and exported rows of customer_id. The next refresh or rebuild '
'removes their contribution to the model.';

CALL recsys._allow('{app}', 'EXECUTE', '{forget_customer, _erase_rows, _is_erased}');

-- What step 1 of a sync may know of our rows. A builder can't read them, so these run with the owner's rights.

CREATE OR REPLACE FUNCTION recsys._get_mirror_state(source_kind text, OUT is_first boolean, OUT contested_keys text[])
LANGUAGE plpgsql STABLE SECURITY DEFINER
%(plan_for_lookups)s
AS $$
DECLARE
    mirror recsys.mirrors := (SELECT mirrors FROM recsys.mirrors WHERE kind = source_kind);
BEGIN
    is_first := source_kind = 'purchases' AND recsys._has_no_orders();
    -- A plain INSERT since the last sync may repeat a row of the source.
    contested_keys := ARRAY(
        SELECT DISTINCT key
        FROM recsys.pending, LATERAL (
            SELECT pending.order_id WHERE source_kind = 'purchases'
            UNION ALL
            SELECT own.order_id FROM recsys.purchases AS own
            WHERE source_kind = 'purchases' AND pending.order_id IS NULL AND own.mirror_id = mirror.mirror_id
                AND (own.customer_id, own.item_id) = (pending.customer_id, pending.item_id)
            UNION ALL
            SELECT pending.item_id WHERE source_kind = 'ratings' AND pending.order_id IS NULL
        ) AS related (key)
        WHERE written_at > mirror.synced_at AND key IS NOT NULL
    );
END;
$$;

COMMENT ON FUNCTION recsys._get_mirror_state IS
'Internal: whether no purchases are stored yet, and the orders or items that other writers have touched.';

CREATE OR REPLACE FUNCTION recsys._sum_mirrored_rows(
    source_kind text, keys text[], contested_keys text[], includes_other_rows boolean
)
RETURNS TABLE (
    key_hash bigint, checksum bigint, is_contested boolean, order_id text, item_id text, happened_at timestamptz
)
LANGUAGE plpgsql STABLE SECURITY DEFINER ROWS 10000
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = on
AS $$
DECLARE
    mirror recsys.mirrors := (SELECT mirrors FROM recsys.mirrors WHERE kind = source_kind);
    expressions record := recsys._build_mirror_expressions(mirror);
    stored_rows text := CASE source_kind
        WHEN 'items' THEN
            'SELECT *, $4 AS mirror_id FROM recsys.items INNER JOIN recsys._mirrored_items USING (item_id)'
        ELSE 'TABLE recsys.' || mirror.kind
    END;
BEGIN
    -- Some keys are looked up, whatever the statistics say.
    PERFORM set_config('enable_seqscan', (keys IS NULL)::text, TRUE);
    RETURN QUERY EXECUTE format(
        $query$
        SELECT recsys._hash_mirror_key(order_id, item_id, happened_at), sum(checksum) FILTER (WHERE is_own),
            bool_or(NOT is_own OR key = ANY($2)), min(order_id), min(item_id), min(happened_at)
        FROM (
            SELECT %s, %s, %s, (mirror_id = $4) IS TRUE FROM (%s) AS copied
            UNION ALL
            -- A rejected row has no checksum to agree with, so it is read again until it is valid or gone.
            SELECT order_id, item_id, happened_at, %2$s, 1, TRUE FROM recsys.sync_rejects WHERE kind = $5
        ) AS stored (order_id, item_id, happened_at, key, checksum, is_own)
        WHERE ($1 IS NULL OR key = ANY($1)) AND (is_own OR $3 OR key = ANY($2))
        GROUP BY 1
        $query$, expressions.group_columns, expressions.key_column, expressions.checksum, stored_rows
    ) USING keys, contested_keys, includes_other_rows, mirror.mirror_id, source_kind;
END;
$$;

COMMENT ON FUNCTION recsys._sum_mirrored_rows IS
'Internal: returns a checksum for each group of our copy of a source, and whether another writer has rows in it.';

CALL recsys._allow('{builder}', 'EXECUTE', '{_get_mirror_state, _sum_mirrored_rows}');

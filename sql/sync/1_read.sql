-- Step 1 of a sync. Finds the rows of a source that differ from ours, with the caller's rights, and passes them to
-- step 2 in chunks. Nothing is staged in a table, so a sync that is killed leaves no copy of a customer's rows.

CREATE OR REPLACE FUNCTION recsys._to_watermark(newest anyelement)
RETURNS timestamptz
LANGUAGE sql STABLE
AS $$
    SELECT newest::timestamptz - CASE pg_typeof(newest) WHEN 'date'::regtype THEN interval '1 second' ELSE '0' END
$$;

COMMENT ON FUNCTION recsys._to_watermark IS
'Internal: converts an updated_at to the time to read on from. More rows may come with the same date.';

-- An order is read whole, so that a line that has left it is noticed. keys is NULL if everything must be read.
CREATE OR REPLACE FUNCTION recsys._find_changed_keys(
    mirror recsys.mirrors, key_column text, contested_keys text[],
    OUT keys text[], OUT condition text, OUT newest timestamptz
)
LANGUAGE plpgsql
AS $$
DECLARE
    max_rows constant integer := 200000;
    key_type text;
    is_usable boolean;
BEGIN
    IF NOT mirror.columns @> ARRAY[key_column, 'updated_at'] THEN
        RETURN;
    END IF;
    EXECUTE format(
        $query$
        SELECT coalesce(array_agg(DISTINCT key::text), '{}'), format_type(pg_typeof((array_agg(key))[1]), -1),
            recsys._to_watermark(max(updated_at) FILTER (WHERE updated_at <= now())),
            count(*) < $2 AND count(*) = count(nullif(key::text, ''))
        FROM (
            SELECT %I AS key, updated_at FROM (%s) AS source WHERE updated_at > $1 OR updated_at IS NULL LIMIT $2
        ) AS changed
        $query$, key_column, mirror.query
    ) INTO keys, key_type, newest, is_usable USING mirror.read_after, max_rows;

    IF is_usable THEN
        EXECUTE format(
            'SELECT $1 || ARRAY(SELECT key FROM unnest($2) AS key WHERE recsys._try_cast(key, NULL::%s)::text = key)',
            key_type
        ) INTO keys USING keys, contested_keys;
        -- In the key's own type, so that the source's index is used.
        condition := CASE WHEN keys = '{}' THEN 'FALSE' ELSE format('%I = ANY($1::%s[])', key_column, key_type) END;
    ELSE
        keys := NULL;
    END IF;
END;
$$;

COMMENT ON FUNCTION recsys._find_changed_keys IS 'Internal: returns the orders or items whose updated_at has moved.';

CREATE OR REPLACE FUNCTION recsys._sync_source(mirror recsys.mirrors, is_full boolean, force boolean)
RETURNS bigint
LANGUAGE plpgsql
-- These two are set again below, and restored on return.
SET search_path = pg_catalog, pg_temp
SET timezone = 'UTC'
-- Well under deadlock_timeout, so that a deadlock never cancels a migration.
SET lock_timeout = '200ms'
-- Rows that a policy hid from this role would be deleted. This makes a policy an error.
SET row_security = off
SET work_mem = '128MB'
AS $$
DECLARE
    chunk_size constant integer := 50000;
    -- Only a comparison of all rows finds what was deleted. It is cheap enough for every sync of a small source.
    is_small boolean := (mirror.compared_rows > 100000) IS NOT TRUE;
    report recsys._sync_report := ROW(
        clock_timestamp(), pg_current_xact_id(), pg_snapshot_xmin(pg_current_snapshot()), NULL, NULL, 0, 0, 0, 0
    );
    state record := recsys._get_mirror_state(mirror.kind);
    expressions record := recsys._build_mirror_expressions(mirror);
    is_sale text := CASE mirror.kind WHEN 'purchases' THEN 'quantity <> 0' ELSE 'TRUE' END;
    keys text[];
    condition text;
    source_query text;
    read_count bigint;
    stale_hashes bigint[];
    stale_count bigint;
    deleted_rows recsys._ingest_row[];
BEGIN
    PERFORM set_config('search_path', mirror.search_path, TRUE), set_config('timezone', mirror.time_zone, TRUE);
    IF NOT is_full AND NOT is_small AND mirror.compared_at > now() - interval '5 minutes' THEN
        SELECT * INTO keys, condition, report.newest
        FROM recsys._find_changed_keys(mirror, expressions.key_column, state.contested_keys);
    END IF;
    IF keys IS NULL AND 'updated_at' = ANY(mirror.columns) THEN
        EXECUTE format(
            'SELECT recsys._to_watermark(max(updated_at)) FROM (%s) AS source WHERE updated_at <= now()', mirror.query
        ) INTO report.newest;
    END IF;
    source_query := recsys._build_source_query(mirror, coalesce(condition, 'TRUE'));
    PERFORM recsys._abort_on_lock_conflict();

    IF NOT state.is_first THEN
        EXECUTE format(
            $query$
            SELECT
                coalesce(sum(row_count), 0), count(stored.checksum), array_agg(key_hash) FILTER (WHERE is_stale),
                sum(coalesce(row_count, 1)) FILTER (WHERE is_stale),
                array_agg(recsys._make_ingest_row(
                    0, item_id, happened_at => happened_at, order_id => order_id, status => 'deleted'
                )) FILTER (WHERE is_stale AND row_count IS NULL)
            FROM (
                SELECT recsys._hash_mirror_key(%s) AS key_hash, count(*) AS row_count,
                    sum(%s) FILTER (WHERE %s) AS checksum
                FROM (%s) AS typed GROUP BY 1
            ) AS source
            FULL JOIN recsys._sum_mirrored_rows($2, $1, $3, $4) AS stored USING (key_hash)
            CROSS JOIN LATERAL (
                SELECT source.checksum IS DISTINCT FROM stored.checksum OR is_contested AND row_count > 0 AS is_stale
            ) AS compared
            $query$, expressions.group_columns, expressions.checksum, is_sale, source_query
        ) INTO read_count, report.stored_key_count, stale_hashes, stale_count, deleted_rows
        USING keys, mirror.kind, state.contested_keys, is_full OR is_small OR keys IS NOT NULL;
    END IF;

    IF state.is_first OR stale_count > 0 THEN
        EXECUTE format(
            $query$
            SELECT coalesce($7, sum(cardinality(rows)), 0), coalesce(sum(added), 0), coalesce(sum(removed), 0)
            FROM (
                SELECT array_agg(line ORDER BY chunk_no) AS rows
                FROM (
                    SELECT recsys._make_ingest_row(row_number() OVER (), %s, status => CASE
                        WHEN problem IS NOT NULL THEN 'rejected' WHEN NOT %s THEN 'cancelled'
                    END) AS line, recsys._hash_mirror_key(%s) AS key_hash
                    FROM (%s) AS typed
                    WHERE $3 OR recsys._hash_mirror_key(%3$s) IN (SELECT unnest($4))
                    UNION ALL
                    SELECT line, recsys._hash_mirror_key(order_id, item_id, happened_at) FROM unnest($5) AS line
                ) AS stale
                -- With no stored rows to compare, an order's lines need not be in one chunk.
                CROSS JOIN LATERAL (
                    SELECT CASE WHEN $3 THEN (line).row_no / $8 ELSE abs(key_hash %% ($6 / $8 + 1)) END AS chunk_no
                ) AS partitioned
                GROUP BY chunk_no
            ) AS chunk, recsys._write_source_rows($2, rows, $3)
            $query$, expressions.ingest_fields, is_sale, expressions.group_columns, source_query
        ) INTO read_count, report.added, report.removed
        USING keys, mirror.kind, state.is_first, stale_hashes, deleted_rows, stale_count, read_count, chunk_size;
    END IF;

    report.compared_rows := CASE WHEN keys IS NULL THEN read_count END;
    report.deleted_key_count := coalesce(cardinality(deleted_rows), 0);
    PERFORM recsys._record_sync(mirror.kind, report, is_full, force);
    RETURN report.added;
EXCEPTION WHEN data_exception OR syntax_error_or_access_rule_violation THEN
    RAISE USING ERRCODE = SQLSTATE, MESSAGE = format('The source of %s can''t be read: %s.', mirror.kind, SQLERRM),
        HINT = CASE SQLSTATE
            WHEN '42501' THEN format('Grant SELECT on it to %I, with no row security.', current_user)
            ELSE 'Correct the view, or run recsys connect again.'
        END;
END;
$$;

COMMENT ON FUNCTION recsys._sync_source IS 'Internal: syncs the source of mirror, and returns how many rows it added.';

-- Only a full sync has a long lock_timeout, so that frequent scheduled syncs do not accumulate in the lock queue.
CREATE OR REPLACE FUNCTION recsys._sync_step(step integer, is_full boolean, force boolean)
RETURNS boolean
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET jit = off
SET lock_timeout = '3s'
AS $$
DECLARE
    mirror recsys.mirrors;
    added bigint := 0;
BEGIN
    IF is_full THEN
        SET LOCAL lock_timeout = '10min';
    END IF;
    PERFORM pg_advisory_xact_lock(recsys._get_lock_key('mirrors'));
    IF step > 1 THEN
        RETURN recsys._write_queued_items();
    END IF;
    PERFORM recsys._lock_for_sync('load') WHERE is_full;
    -- Items come first, so that a purchase of an item that the catalogue lacks is noticed.
    FOR mirror IN SELECT * FROM recsys.mirrors ORDER BY kind LOOP
        added := added + recsys._sync_source(mirror, is_full, force);
    END LOOP;
    PERFORM recsys._lock_for_sync('load end') WHERE added > 0;
    RETURN TRUE;
EXCEPTION WHEN lock_not_available THEN
    RAISE object_in_use USING
        MESSAGE = 'The sync was stopped by a lock conflict with a migration, a load, an erasure or another sync.',
        HINT = 'Try again later.';
END;
$$;

COMMENT ON FUNCTION recsys._sync_step IS 'Internal: runs one step of a sync. Returns true if another step follows.';

CREATE OR REPLACE FUNCTION recsys._fail_sync(error text, error_code text)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- If another sync holds the lock, that sync records its own outcome.
    IF pg_try_advisory_xact_lock(recsys._get_lock_key('mirrors')) THEN
        UPDATE recsys.mirrors SET error = _fail_sync.error, error_code = _fail_sync.error_code;
    END IF;
END;
$$;

COMMENT ON FUNCTION recsys._fail_sync IS 'Internal: records error in mirrors.';

-- A procedure that commits can't set its search_path, so it schema-qualifies every type, function and operator.
CREATE OR REPLACE PROCEDURE recsys._try_sync(
    is_full boolean, force boolean, first_step integer DEFAULT 1, INOUT error text DEFAULT NULL,
    INOUT error_code text DEFAULT NULL
)
LANGUAGE plpgsql
AS $$
DECLARE
    has_more pg_catalog.bool := EXISTS (SELECT FROM recsys.mirrors) AND NOT pg_catalog.pg_is_in_recovery();
    hint pg_catalog.text;
BEGIN
    FOR step IN first_step..1000000 LOOP
        COMMIT;
        SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
        EXIT WHEN NOT has_more;
        BEGIN
            has_more := recsys._sync_step(step, is_full, force);
        EXCEPTION WHEN OTHERS OR query_canceled THEN
            GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
            error := pg_catalog.btrim(pg_catalog.concat(SQLERRM, ' ', hint));
            error_code := SQLSTATE;
            PERFORM recsys._fail_sync(error, error_code);
            has_more := FALSE;
        END;
    END LOOP;
    -- Re-raises query_canceled, so that a cancellation also stops the build that called this.
    IF error_code OPERATOR(pg_catalog.=) '57014' THEN
        RAISE query_canceled USING MESSAGE = error;
    END IF;
END;
$$;

COMMENT ON PROCEDURE recsys._try_sync IS 'Internal: runs a sync from first_step, and returns any error.';

CREATE OR REPLACE FUNCTION recsys._report_sync(error text, error_code text, is_for_build boolean)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF error IS NOT NULL AND NOT (is_for_build AND error_code = '55006') THEN
        RAISE USING ERRCODE = error_code, MESSAGE = concat(
            CASE WHEN is_for_build THEN 'The sync failed, so the model has only the rows from before it. ' END, error
        );
    END IF;
END;
$$;

COMMENT ON FUNCTION recsys._report_sync IS
'Internal: raises error, unless it is NULL, or is a lock conflict (55006) in a build''s sync (is_for_build).';

CREATE OR REPLACE PROCEDURE recsys.sync("full" boolean DEFAULT FALSE, force boolean DEFAULT FALSE)
LANGUAGE plpgsql
AS $$
DECLARE
    error pg_catalog.text;
    error_code pg_catalog.text;
BEGIN
    PERFORM recsys._require(EXISTS (SELECT FROM recsys.mirrors), 'No tables are connected. Run: recsys connect');
    IF pg_catalog.pg_is_in_recovery() THEN
        RAISE NOTICE 'This server is a standby, so nothing was done. Its rows come from the primary.';
    END IF;
    CALL recsys._try_sync(("full" OR force) IS TRUE, force IS TRUE, 1, error, error_code);
    PERFORM recsys._report_sync(error, error_code, FALSE);
END;
$$;

COMMENT ON PROCEDURE recsys.sync IS
'Copies changes from the connected sources. full compares all rows, whatever their updated_at. force also accepts '
'a source that has shrunk to under a tenth. It commits after each step, so call it outside a transaction.';

CALL recsys._allow('{any}', 'SELECT', '{mirrors}');
CALL recsys._allow('{builder}', 'EXECUTE', '{sync, _fail_sync}');

-- A live build briefly holds no lock between two transactions, so this polls for a second.
CREATE OR REPLACE FUNCTION recsys._is_build_alive()
RETURNS boolean
LANGUAGE plpgsql
AS $$
BEGIN
    FOR attempt IN 1..20 LOOP
        IF NOT EXISTS (SELECT FROM recsys._latest_build WHERE state <> 'failed' AND stage IS NOT NULL) THEN
            RETURN FALSE;
        ELSIF EXISTS (
            SELECT FROM pg_locks
            WHERE locktype = 'advisory' AND mode = 'ShareLock' AND pid <> pg_backend_pid()
                AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
                AND (classid::bigint << 32) | objid::bigint = recsys._get_lock_key('builds')
        ) THEN
            RETURN TRUE;
        END IF;
        PERFORM pg_sleep(0.05);
    END LOOP;
    RETURN FALSE;
END;
$$;

COMMENT ON FUNCTION recsys._is_build_alive IS 'Internal: whether a session is still running the latest build.';

CREATE OR REPLACE VIEW recsys._open_erasures AS
SELECT held.virtualtransaction, held.pid, prepared.gid
FROM pg_locks AS held
LEFT JOIN pg_locks AS xid ON held.virtualtransaction = xid.virtualtransaction AND xid.locktype = 'transactionid'
LEFT JOIN pg_prepared_xacts AS prepared ON xid.transactionid = prepared.transaction
WHERE
    held.relation = 'recsys._erasures'::regclass AND held.mode = 'RowExclusiveLock'
    AND held.database = (
        SELECT pg_database.oid FROM pg_database
        WHERE pg_database.datname = current_database()
    )
    AND held.pid IS DISTINCT FROM pg_backend_pid();

COMMENT ON VIEW recsys._open_erasures IS 'Internal: other sessions'' uncommitted or prepared erasures.';

CREATE OR REPLACE FUNCTION recsys._find_stuck_erasure(OUT problem text, OUT fix text)
LANGUAGE plpgsql
AS $$
DECLARE
    open_transactions text[] := ARRAY(SELECT virtualtransaction FROM recsys._open_erasures);
BEGIN
    IF cardinality(open_transactions) > 0 THEN
        PERFORM pg_sleep(1);  -- Ignores an erasure that is about to commit.
        SELECT
            'An erasure has not been committed: the customer is still stored, and builds and loads may wait for it.',
            CASE
                WHEN gid IS NULL THEN format('Commit or end the transaction of process %s.', pid)
                ELSE format('Run: COMMIT PREPARED %L', gid)
            END
        INTO problem, fix
        FROM recsys._open_erasures
        WHERE virtualtransaction = ANY(open_transactions)
        ORDER BY gid;
    END IF;
END;
$$;

COMMENT ON FUNCTION recsys._find_stuck_erasure IS 'Internal: describes an erasure that was left open, if any.';

CREATE OR REPLACE FUNCTION recsys._acquire_build_lock(kind text)
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    wait_started_at timestamptz := clock_timestamp();
BEGIN
    LOOP
        BEGIN
            -- Polls, because a queued exclusive request would block the running build's next transaction.
            IF pg_try_advisory_xact_lock(recsys._get_lock_key('builds')) AND NOT recsys._is_build_alive() THEN
                RETURN TRUE;
            END IF;
            RAISE lock_not_available;
        EXCEPTION WHEN lock_not_available THEN
            NULL;  -- Rolling back the subtransaction releases the lock.
        END;

        -- Three seconds let the server detect that a killed build's client has disconnected. A rebuild waits longer
        -- for a holder that will finish soon, since cron may start a refresh at the same time.
        EXIT WHEN clock_timestamp() - wait_started_at > CASE
            WHEN kind = 'rebuild' AND NOT EXISTS (
                SELECT FROM recsys._latest_build AS latest WHERE latest.kind = 'rebuild' AND state = 'running'
                UNION ALL
                SELECT FROM pg_prepared_xacts INNER JOIN recsys._open_erasures USING (gid)
            ) THEN interval '10 minutes'
            ELSE interval '3 seconds'
        END;
        PERFORM pg_sleep(0.05);
    END LOOP;
    RETURN FALSE;
END;
$$;

COMMENT ON FUNCTION recsys._acquire_build_lock IS 'Internal: locks out other builds. Returns false on a timeout.';

CREATE OR REPLACE FUNCTION recsys._join_build(build_id bigint)
RETURNS recsys.builds
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    latest recsys.builds;
BEGIN
    PERFORM pg_advisory_xact_lock_shared(recsys._get_lock_key('builds'));

    SELECT * INTO latest FROM recsys._latest_build;
    IF latest.build_id IS DISTINCT FROM _join_build.build_id OR latest.state = 'failed' THEN
        RAISE object_in_use USING MESSAGE = format('Another build took over, so build %s stopped.', build_id);
    END IF;
    RETURN latest;
END;
$$;

COMMENT ON FUNCTION recsys._join_build IS 'Internal: takes the build lock, shared. Raises if build_id is superseded.';

CALL recsys._allow('{builder}', 'EXECUTE', '{_join_build}');

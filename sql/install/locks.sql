-- Locks all relations, or releases them and retries until timeout. Each attempt is short, because a queued
-- ACCESS EXCLUSIVE request blocks every later query on its relation.
CREATE OR REPLACE PROCEDURE recsys._lock_relations(relations regclass[], timeout interval)
LANGUAGE plpgsql
SET lock_timeout = '20ms'
AS $$
DECLARE
    deadline timestamptz := clock_timestamp() + timeout;
    relation regclass;
    attempt_ms integer := 20;
    attempt_deadline timestamptz;
    remaining_ms integer;
BEGIN
    LOOP
        BEGIN
            attempt_deadline := clock_timestamp() + attempt_ms * interval '1 millisecond';
            FOREACH relation IN ARRAY relations LOOP
                remaining_ms := greatest(1000 * extract(EPOCH FROM attempt_deadline - clock_timestamp()), 1);
                PERFORM set_config('lock_timeout', remaining_ms::text, TRUE);
                -- A no-op that takes the lock. LOCK would also lock a view's tables, and rejects materialized views.
                EXECUTE format(
                    'ALTER TABLE %s OWNER TO %s',
                    relation, (SELECT relowner::regrole FROM pg_class WHERE oid = relation)
                );
            END LOOP;
            RETURN;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            -- Its holder may have been blocked by a lock of this attempt, so the next attempt locks it first.
            relations := relation || array_remove(relations, relation);
        END;

        IF clock_timestamp() > deadline THEN
            RAISE object_in_use USING
                MESSAGE = format('Timed out waiting to lock %s (held by %s), so nothing was changed.', relation, (
                    SELECT string_agg(DISTINCT coalesce('process ' || pid, 'a prepared transaction'), ', ')
                    FROM pg_locks
                    WHERE pg_locks.relation = relations[1] AND granted AND pid IS DISTINCT FROM pg_backend_pid()
                        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
                )),
                HINT = 'Run recsys migrate again when that transaction has ended, or give it a longer --wait.';
        END IF;
        PERFORM pg_sleep(4 * attempt_ms / 1000.0);
        attempt_ms := least(attempt_ms + 10, 200);
    END LOOP;
END;
$$;

COMMENT ON PROCEDURE recsys._lock_relations IS 'Internal: locks relations in ACCESS EXCLUSIVE mode within timeout.';

CREATE OR REPLACE FUNCTION recsys._find_dependent_views(objids oid[])
RETURNS regclass[]
LANGUAGE sql
AS $$
    WITH RECURSIVE dependents (objid) AS (
        SELECT unnest(objids)
        UNION
        SELECT ev_class
        FROM dependents
        INNER JOIN pg_depend ON refobjid = dependents.objid AND classid = 'pg_rewrite'::regclass
        INNER JOIN pg_rewrite ON pg_rewrite.oid = pg_depend.objid
    )
    SELECT ARRAY(
        SELECT oid FROM dependents INNER JOIN pg_class ON oid = objid
        WHERE relkind IN ('v', 'm') AND pg_has_role(relowner, 'USAGE')
    )
$$;

COMMENT ON FUNCTION recsys._find_dependent_views IS
'Internal: returns the views that are in objids or depend on them, and that the current role may alter.';

-- Includes user-owned views: a query that locked one and then waited for a managed view would block its rebinding.
CREATE OR REPLACE PROCEDURE recsys._lock_with_views(tables regclass[] DEFAULT '{}')
LANGUAGE plpgsql
AS $$
DECLARE
    views regclass[] := recsys._find_dependent_views(ARRAY(
        SELECT objid FROM recsys._objects WHERE kind IN ('view', 'function') AND state = 'installed'
    ));
BEGIN
    CALL recsys._lock_relations(views || tables, current_setting('recsys.wait')::interval);
END;
$$;

COMMENT ON PROCEDURE recsys._lock_with_views IS 'Internal: locks tables, and every view that an upgrade may replace.';

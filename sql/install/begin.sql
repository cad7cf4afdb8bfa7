-- The preconditions of an install or upgrade. They call no recsys routines, which may not exist yet.
DO $$
DECLARE
    expected_revision text := current_setting('recsys.from_revision');
    actual_revision text := '';
BEGIN
    IF to_regclass('recsys.alembic_version') IS NOT NULL THEN
        actual_revision := coalesce((SELECT version_num FROM recsys.alembic_version), '');
    END IF;
    IF actual_revision <> expected_revision THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('This script starts from the revision %L, not %L.', expected_revision, actual_revision),
            HINT = 'Generate the matching script with: recsys migrate --sql --from REVISION';
    END IF;

    -- CREATE SCHEMA IF NOT EXISTS would fail for a role that owns the schema but lacks CREATE on the database.
    IF to_regnamespace('recsys') IS NULL THEN
        CREATE SCHEMA recsys;
        REVOKE ALL ON SCHEMA recsys FROM public;
    END IF;
END;
$$;

-- A subscriber that lacks a published table or column stops applying all changes, including the user's tables.
DO $$
DECLARE
    publications text := (
        SELECT string_agg(quote_ident(pubname), ', ' ORDER BY pubname)
        FROM pg_publication
        WHERE puballtables
            OR oid IN (SELECT pnpubid FROM pg_publication_namespace WHERE pnnspid = 'recsys'::regnamespace)
            OR oid IN (
                SELECT prpubid FROM pg_publication_rel INNER JOIN pg_class ON pg_class.oid = prrelid
                WHERE relnamespace = 'recsys'::regnamespace
            )
    );
BEGIN
    IF publications IS NOT NULL AND current_setting('recsys.check_publications')::boolean THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format(
                'The publication %s includes tables of recsys. A subscriber that lacks them would stop replicating '
                'your own tables too, so nothing was changed.', publications
            ),
            HINT = 'Publish only your own schemas (FOR TABLES IN SCHEMA), or prepare the subscribers and run: '
                'recsys migrate --subscribers-ready. docs/replication.md has the steps for both.';
    END IF;
END;
$$;

-- Excludes builds and loads until the commit. The locks are polled, because a queued request would block them.
DO $$
DECLARE
    deadline timestamptz := clock_timestamp() + current_setting('recsys.wait')::interval;
    builds_key bigint := hashtextextended('recsys.builds', 0);
    load_key bigint := hashtextextended('recsys.load', 0);
BEGIN
    WHILE current_setting('recsys.from_revision') <> '' LOOP
        BEGIN
            IF pg_try_advisory_xact_lock(builds_key) AND pg_try_advisory_xact_lock_shared(load_key) THEN
                EXIT WHEN NOT EXISTS (SELECT FROM recsys.builds WHERE state <> 'failed' AND stage IS NOT NULL);
                -- A running build holds no lock between two steps, so check whether one requests it within a second.
                PERFORM pg_sleep(1);
                EXIT WHEN NOT EXISTS (
                    SELECT FROM pg_locks
                    WHERE locktype = 'advisory' AND NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))
                        AND (classid::bigint << 32) | objid::bigint = builds_key
                );
            END IF;
            RAISE lock_not_available;
        EXCEPTION WHEN lock_not_available THEN
            NULL;  -- The subtransaction's rollback has released the locks.
        END;

        IF clock_timestamp() > deadline THEN
            RAISE object_in_use USING
                MESSAGE = 'A rebuild, refresh, load or erasure is still running, so nothing was changed.',
                HINT = 'Run recsys migrate again when it has ended, or give it a longer --wait.';
        END IF;
        PERFORM pg_sleep(0.1);
    END LOOP;
END;
$$;

-- Like alembic_version, this table is managed by the installer, not by a revision.
CREATE TABLE IF NOT EXISTS recsys._objects (
    kind text NOT NULL,
    identity text NOT NULL,
    name text NOT NULL,
    state text NOT NULL,
    alias text,
    objid oid,
    version xid,
    PRIMARY KEY (kind, identity)
);

ALTER TABLE recsys._objects
DROP CONSTRAINT IF EXISTS _objects_state_check,
ADD CONSTRAINT _objects_state_check CHECK (state IN ('installed', 'retired', 'new', 'user_owned'));

COMMENT ON TABLE recsys._objects IS 'Internal: the objects that recsys migrate manages. All others are user-owned.';
COMMENT ON COLUMN recsys._objects.state IS 'retired: to be dropped. new and user_owned occur only during an upgrade.';
COMMENT ON COLUMN recsys._objects.alias IS 'The temporary name of a retired object whose name has been reused.';
COMMENT ON COLUMN recsys._objects.objid IS 'The OID, which tracks the object across renames. NULL between upgrades.';
COMMENT ON COLUMN recsys._objects.version IS 'The catalog xmin, to detect redeclaration. NULL between upgrades.';

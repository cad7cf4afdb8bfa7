-- name: lock_local_databases
SELECT pg_advisory_lock(0);

-- name: has_database
SELECT TRUE FROM pg_catalog.pg_database
WHERE datname = %(name)s;

-- name: list_orphaned_databases
-- A temporary database is named after the pid of the backend that created it.
SELECT datname FROM pg_catalog.pg_database
WHERE
    datname ~ '^scratch_\d+$' AND datname NOT IN (SELECT 'scratch_' || activity.pid FROM pg_stat_activity AS activity);

-- name: has_version_table
SELECT TRUE FROM pg_catalog.pg_tables
WHERE schemaname OPERATOR (pg_catalog.=) 'recsys' AND tablename OPERATOR (pg_catalog.=) 'alembic_version';

-- name: get_installed_revision
SELECT version_num FROM recsys.alembic_version;

-- name: get_installed_checksum
SELECT recsys._get_checksum() AS checksum;

-- name: begin_migration
SET LOCAL transaction_isolation = 'read committed';
SET LOCAL search_path = pg_catalog, pg_temp;
SET LOCAL standard_conforming_strings = on;
SET LOCAL client_min_messages = warning;
SET LOCAL jit = off;
SET LOCAL statement_timeout = 0;
SET LOCAL lock_timeout = 0;
-- Acquired before the revision is read, so that concurrent migrations run one after the other.
SELECT pg_advisory_xact_lock(hashtextextended('recsys.alembic_version', 0));
SET LOCAL lock_timeout = '100ms';

-- name: declare_checksum
CREATE OR REPLACE FUNCTION recsys._get_checksum()
RETURNS text
LANGUAGE sql IMMUTABLE
RETURN %(checksum)s;

COMMENT ON FUNCTION recsys._get_checksum IS 'Internal: returns the checksum of the installed routines'' source files.';

-- name: drop_retired
CALL recsys._drop_retired();

-- name: list_user_dependents
-- The user-owned objects that DROP SCHEMA ... CASCADE would drop or break. OIDs below 16384 are built in.
WITH dependents AS (
    SELECT
        dependency.classid,
        dependency.objid,
        coalesce(dependent.schema, address.object_names[1]) = 'recsys' AS is_in_schema
    FROM pg_depend AS dependency,
        pg_identify_object(dependency.refclassid, dependency.refobjid, 0) AS referenced,
        pg_identify_object(dependency.classid, dependency.objid, 0) AS dependent,
        pg_identify_object_as_address(dependency.classid, dependency.objid, 0) AS address
    WHERE
        dependency.deptype = 'n' AND dependency.refobjid >= 16384
        AND (referenced.schema = 'recsys' OR (referenced.type, referenced.identity) = ('schema', 'recsys'))
),

user_objects AS (
    SELECT classid, objid FROM dependents
    WHERE is_in_schema IS NOT TRUE
    UNION
    SELECT classid, objid FROM recsys._schema_objects
    WHERE kind <> 'sequence' AND (kind, identity) NOT IN (SELECT _objects.kind, _objects.identity FROM recsys._objects)
    UNION
    -- PostgreSQL doesn't track a function body's dependencies, as in a trigger that copies orders into recsys.
    SELECT tableoid, oid FROM pg_proc
    WHERE pronamespace <> to_regnamespace('recsys') AND prosrc ~* '\mrecsys"?\.'
)

SELECT regexp_replace(pg_describe_object(classid, objid, 0), '^rule _RETURN on ', '') AS description
FROM user_objects
GROUP BY 1
ORDER BY 1;

-- name: drop_schema
-- A queued ACCESS EXCLUSIVE request blocks every later checkout, so the wait is bounded.
SET LOCAL lock_timeout = '5s';
DROP SCHEMA recsys CASCADE;

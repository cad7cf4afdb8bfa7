-- List functions are SECURITY INVOKER, so their callers need SELECT on the underlying tables. Routines that change
-- the model or a customer's existing rows are SECURITY DEFINER, and their files declare the callers with _allow.
CREATE OR REPLACE VIEW recsys._purpose_grants AS
SELECT _privileges.purpose, _privileges.privilege, managed.*
FROM recsys._privileges
INNER JOIN recsys._objects AS managed USING (name)
WHERE
    managed.state IN ('new', 'installed') AND managed.kind <> 'trigger'
    -- The MAINTAIN privilege exists only in PostgreSQL 17 and newer.
    AND (_privileges.privilege <> 'MAINTAIN' OR current_setting('server_version_num')::integer >= 170000)
UNION ALL
-- A SECURITY INVOKER routine adds no privileges, so EXECUTE on it needs no declaration.
SELECT purposes.purpose, 'EXECUTE' AS privilege, managed.*
FROM recsys._objects AS managed
INNER JOIN recsys._schema_objects AS actual USING (kind, identity)
INNER JOIN pg_proc ON actual.classid = pg_proc.tableoid AND actual.objid = pg_proc.oid
CROSS JOIN (VALUES ('any'), ('analyst'), ('app')) AS purposes (purpose)
WHERE
    managed.state IN ('new', 'installed') AND NOT pg_proc.prosecdef
    AND CASE
        WHEN starts_with(managed.name, '_') THEN purposes.purpose = 'any'
        ELSE purposes.purpose <> 'any' AND pg_proc.provolatile <> 'v'
    END;

COMMENT ON VIEW recsys._purpose_grants IS 'Internal: the privileges of each purpose. "any" applies to all purposes.';

-- Derived from the ACLs and not stored, so that it reflects renamed roles and revoked grants.
CREATE OR REPLACE VIEW recsys._role_purposes AS
SELECT DISTINCT indicator.purpose, acl.grantee
FROM (
    VALUES
        ('any', '%'),
        ('analyst', 'recommend'), ('analyst', 'similar_to'), ('analyst', 'best_sellers'),
        ('app', 'forget_customer'), ('app', 'merge_customers'), ('app', 'write_batch'),
        ('builder', 'rebuild'), ('builder', 'refresh')
) AS indicator (purpose, routine)
INNER JOIN recsys._objects AS managed
    ON managed.name LIKE indicator.routine AND managed.state IN ('installed', 'retired')
INNER JOIN pg_proc ON managed.objid = pg_proc.oid AND managed.kind IN ('function', 'procedure')
CROSS JOIN LATERAL aclexplode(pg_proc.proacl) AS acl
WHERE acl.grantee <> pg_proc.proowner;

COMMENT ON VIEW recsys._role_purposes IS 'Internal: each role''s purposes, inferred from its EXECUTE privileges.';

CREATE OR REPLACE FUNCTION recsys._grant_privilege(
    privilege text, kind text, identity text, grantee oid, with_grant_option boolean DEFAULT FALSE
)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    EXECUTE format(
        'GRANT %s ON %s %s TO %s %s', privilege, CASE WHEN kind LIKE '%view' THEN 'table' ELSE kind END, identity,
        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
        CASE WHEN with_grant_option THEN 'WITH GRANT OPTION' END
    );
END;
$$;

COMMENT ON FUNCTION recsys._grant_privilege IS
'Internal: grants privilege to grantee (0 is PUBLIC). kind and identity are as returned by pg_identify_object.';

CREATE OR REPLACE FUNCTION recsys.grant_role(role_name text, purpose text)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    grantee oid := (SELECT oid FROM pg_roles WHERE rolname = role_name);
BEGIN
    PERFORM
        recsys._require(
            purpose IN ('analyst', 'app', 'builder'),
            format('purpose must be analyst, app or builder, got %L.', purpose)
        ),
        recsys._require(
            grantee IS NOT NULL, format('There is no role %L. Create it first, with CREATE ROLE.', role_name)
        );

    PERFORM recsys._grant_privilege('USAGE', 'schema', 'recsys', grantee);
    PERFORM recsys._grant_privilege(privilege, kind, identity, grantee)
    FROM recsys._purpose_grants AS grants
    WHERE grants.purpose IN ('any', grant_role.purpose);
END;
$$;

COMMENT ON FUNCTION recsys.grant_role IS 'Grants role_name the privileges of purpose: analyst, app or builder.';

CALL recsys._allow('{any}', 'SELECT', '{alembic_version, builds, settings}');
CALL recsys._allow('{analyst, app}', 'SELECT', '{purchases, ratings, events, items, rules}');
CALL recsys._allow('{analyst, app}', 'SELECT', '{similar_items, together_items, item_stats}');
CALL recsys._allow('{analyst, app}', 'SELECT', '{_neighbours, _category_lifts, _model_stats, shelves}');
CALL recsys._allow('{analyst}', 'SELECT', '{merged_customers}');
CALL recsys._allow('{app}', 'INSERT', '{purchases, ratings, events, items, rules}');
CALL recsys._allow('{app}', 'UPDATE', '{items}');
CALL recsys._allow('{app}', 'DELETE', '{rules}');
CALL recsys._allow('{builder}', 'MAINTAIN', '{similar_items, item_stats, shelves, pending}');
CALL recsys._allow('{builder}', 'MAINTAIN', '{_neighbours, _product_stats}');
-- For the native and Spark engines.
CALL recsys._allow('{builder}', 'SELECT', '{_chunks, _norms}');
CALL recsys._allow('{builder}', 'INSERT', '{_staged_lists}');

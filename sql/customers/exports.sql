-- An exported table is identified by a constraint, which only its owner can add, and which survives renames and dumps.
CREATE OR REPLACE VIEW recsys._exports AS
SELECT pg_class.oid::regclass AS export, pg_attribute.attname AS id_column
FROM pg_constraint AS marker
INNER JOIN pg_class ON marker.conrelid = pg_class.oid
INNER JOIN pg_attribute ON pg_class.oid = pg_attribute.attrelid AND marker.conkey[1] = pg_attribute.attnum
WHERE marker.conname = 'recsys_export' AND pg_class.relkind = 'r' AND pg_class.relpersistence <> 't';

COMMENT ON VIEW recsys._exports IS
'Internal: the tables that recsys export has created, and their customer id columns.';

CREATE OR REPLACE FUNCTION recsys._get_schema_owner()
RETURNS regrole
LANGUAGE sql STABLE
RETURN (
    SELECT relowner FROM pg_class
    WHERE oid = 'recsys.purchases'::regclass
);

COMMENT ON FUNCTION recsys._get_schema_owner IS 'Internal: returns the role that installed the schema.';

CREATE OR REPLACE FUNCTION recsys._find_missing_grants(export regclass, grantee regrole)
RETURNS text
LANGUAGE sql STABLE
RETURN (
    SELECT
        nullif(concat_ws(
            ' ',
            CASE
                WHEN NOT has_schema_privilege(grantee, relnamespace, 'USAGE')
                    THEN format('GRANT USAGE ON SCHEMA %s TO %s;', relnamespace::regnamespace, grantee)
            END,
            CASE
                WHEN NOT (has_table_privilege(grantee, oid, 'SELECT') AND has_table_privilege(grantee, oid, 'DELETE'))
                    THEN format('GRANT SELECT, DELETE ON %s TO %s;', export, grantee)
            END
        ), '')
    FROM pg_class
    WHERE oid = export
);

COMMENT ON FUNCTION recsys._find_missing_grants IS
'Internal: returns the GRANTs that grantee needs on export, or NULL.';

CREATE OR REPLACE FUNCTION recsys._grant_erasure_access(export regclass)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- GRANT only warns if the caller lacks the grant option, so check the result.
    EXECUTE coalesce(recsys._find_missing_grants(export, recsys._get_schema_owner()), '');
    IF recsys._find_missing_grants(export, recsys._get_schema_owner()) IS NOT NULL THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('forget_customer could not delete from %s, so nothing was exported.', export),
            HINT = 'Ask its owner to run: ' || recsys._find_missing_grants(export, recsys._get_schema_owner());
    END IF;
END;
$$;

COMMENT ON FUNCTION recsys._grant_erasure_access IS 'Internal: lets the schema''s owner delete from export.';

CREATE OR REPLACE FUNCTION recsys._lock_out_erasures()
RETURNS boolean
LANGUAGE sql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT recsys._acquire_exclusive_lock('export');
    SELECT EXISTS (SELECT FROM recsys._erasures);
$$;

COMMENT ON FUNCTION recsys._lock_out_erasures IS 'Internal: blocks erasures until commit. Returns whether any exist.';

CREATE OR REPLACE FUNCTION recsys._filter_erased_ids(ids text[], export_started_at timestamptz)
RETURNS text[]
LANGUAGE sql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(
        SELECT id
        FROM unnest(ids) AS id
        CROSS JOIN recsys._erasure_salt
        INNER JOIN recsys._erasures
            ON digest = recsys._compute_erasure_digest(salt, 'customer', recsys._normalize_customer_id(id))
        WHERE CASE WHEN erased_at >= export_started_at THEN TRUE ELSE NOT EXISTS (
            SELECT FROM recsys._customer_rows WHERE customer_id = recsys.customer_key(id) OFFSET 0
        ) END
    )
$$;

COMMENT ON FUNCTION recsys._filter_erased_ids IS
'Internal: returns those of ids that were erased after export_started_at, or were erased earlier and have no new rows.';

-- DELETE runs the table's triggers, rules, policies and expressions with the privileges of the deleting role.
CREATE OR REPLACE FUNCTION recsys._is_safe_to_delete_from(export regclass, id_column name)
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    table_name text := export;
BEGIN
    -- The lock blocks concurrent DDL. Only READ COMMITTED sees the DDL that committed just before it.
    EXECUTE format('LOCK ONLY %s IN ROW EXCLUSIVE MODE', table_name);
    RETURN current_setting('transaction_isolation') = 'read committed'
        AND table_name::regclass = export
        AND NOT (SELECT relrowsecurity FROM pg_class WHERE oid = export)
        AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = export)
        AND NOT EXISTS (SELECT FROM pg_rewrite WHERE ev_class = export)
        AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhparent = export)
        AND (SELECT atttypid = 'text'::regtype FROM pg_attribute WHERE attrelid = export AND attname = id_column)
        AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = export AND num_nonnulls(indexprs, indpred) > 0)
        AND NOT EXISTS (SELECT FROM pg_statistic_ext WHERE stxrelid = export);
END;
$$;

COMMENT ON FUNCTION recsys._is_safe_to_delete_from IS 'Internal: returns whether a DELETE on export runs no user code.';

CREATE OR REPLACE FUNCTION recsys._erase_from_export(export regclass, id_column name, ids text[])
RETURNS boolean
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
-- A policy would silently hide rows, and constraint exclusion would evaluate the table's CHECK expressions.
SET row_security = off
SET constraint_exclusion = off
AS $$
DECLARE
    from_clause text := format(
        'FROM %1$s WHERE %2$I::text = ANY($1)
        OR (strpos(%2$I::text, ''@'') > 0 AND recsys._normalize_customer_id(%2$I::text) = ANY($1))',
        export, id_column
    );
    deleted_count bigint;
    remaining_count bigint;
BEGIN
    EXECUTE 'DELETE ' || from_clause USING ids;
    GET DIAGNOSTICS deleted_count = ROW_COUNT;
    EXECUTE 'SELECT count(*) ' || from_clause INTO remaining_count USING ids;
    IF remaining_count > 0 THEN
        RAISE triggered_action_exception USING
            MESSAGE = format('A trigger or rule keeps this customer in the export %s, so nothing was erased.', export);
    END IF;
    RETURN deleted_count > 0;
END;
$$;

COMMENT ON FUNCTION recsys._erase_from_export IS 'Internal: deletes ids from export. Returns whether any row matched.';

CALL recsys._allow('{analyst, app}', 'SELECT', '{_exports}');
CALL recsys._allow('{analyst, app}', 'EXECUTE', '{_lock_out_erasures, _filter_erased_ids}');

CREATE OR REPLACE VIEW recsys._retired_dependencies AS
WITH retired AS MATERIALIZED (
    SELECT
        managed.name, managed.alias, managed.objid, row_type.typrelid AS relation,
        ARRAY[managed.objid, row_type.oid, row_type.typarray] AS oids
    FROM recsys._objects AS managed
    LEFT JOIN pg_type AS row_type ON managed.objid IN (row_type.typrelid, row_type.oid)
    WHERE managed.state = 'retired'
),

dependencies AS (
    SELECT DISTINCT
        retired.name, retired.alias, retired.objid AS retired_objid,
        CASE WHEN pg_rewrite.oid IS NULL THEN pg_depend.classid ELSE 'pg_class'::regclass::oid END AS classid,
        coalesce(pg_rewrite.ev_class, pg_depend.objid) AS objid
    FROM retired
    INNER JOIN pg_depend ON pg_depend.refobjid = any(retired.oids) AND pg_depend.deptype = 'n'
    LEFT JOIN pg_rewrite
        ON
            pg_depend.classid = pg_rewrite.tableoid AND pg_depend.objid = pg_rewrite.oid
            AND pg_rewrite.rulename = '_RETURN'
    WHERE pg_depend.refclassid IN ('pg_class'::regclass, 'pg_proc'::regclass, 'pg_type'::regclass)
)

SELECT dependencies.*, identified.type AS kind, identified.identity
FROM dependencies
CROSS JOIN LATERAL pg_identify_object(dependencies.classid, dependencies.objid, 0) AS identified
WHERE NOT EXISTS (
    SELECT FROM retired
    WHERE dependencies.objid IN (retired.objid, retired.relation)
);

COMMENT ON VIEW recsys._retired_dependencies IS 'Internal: each dependency of a retained object on a retired one.';

CREATE OR REPLACE FUNCTION recsys._restore_original_names(definition text)
RETURNS text
LANGUAGE plpgsql
AS $$
DECLARE
    retired recsys._objects;
BEGIN
    FOR retired IN SELECT * FROM recsys._objects WHERE alias IS NOT NULL LOOP
        definition := replace(definition, retired.alias, quote_ident(retired.name));
    END LOOP;
    RETURN rtrim(definition, ';');
END;
$$;

COMMENT ON FUNCTION recsys._restore_original_names IS 'Internal: replaces retired objects'' aliases in definition.';

CREATE OR REPLACE PROCEDURE recsys._refresh_matview(matview text)
LANGUAGE plpgsql
-- Its query may call the user's functions, which expect the default search_path.
SET search_path TO DEFAULT
AS $$
BEGIN
    EXECUTE pg_catalog.concat('REFRESH MATERIALIZED VIEW ', matview);
END;
$$;

COMMENT ON PROCEDURE recsys._refresh_matview IS 'Internal: refreshes the user-owned materialized view matview.';

-- There is no CREATE OR REPLACE MATERIALIZED VIEW, so a copy is created under a temporary name and then renamed.
CREATE OR REPLACE PROCEDURE recsys._rebuild_matview(matview regclass, with_data boolean)
LANGUAGE plpgsql
AS $$
DECLARE
    original pg_class := (SELECT pg_class FROM pg_class WHERE oid = matview);
    name text := matview;
    copy_name text := format('%s._rebound_%s', original.relnamespace::regnamespace, original.oid);
    statement text;
    final_statements text[] := ARRAY(
        SELECT format('COMMENT ON MATERIALIZED VIEW %s IS %L', name, obj_description(matview, 'pg_class'))
        UNION ALL
        SELECT format('COMMENT ON COLUMN %s.%I IS %L', name, attname, col_description(matview, attnum))
        FROM pg_attribute WHERE attrelid = matview AND attnum > 0
        UNION ALL
        SELECT format('DROP INDEX %s; %s', indexrelid::regclass, pg_get_indexdef(indexrelid))
        FROM pg_index WHERE indrelid = matview
    );
BEGIN
    EXECUTE format(
        'CREATE MATERIALIZED VIEW %s %s %s AS %s WITH NO DATA',
        copy_name, 'WITH (' || array_to_string(original.reloptions, ', ') || ')',
        (SELECT 'TABLESPACE ' || quote_ident(spcname) FROM pg_tablespace WHERE oid = original.reltablespace),
        recsys._restore_original_names(pg_get_viewdef(matview))
    );
    EXECUTE format('ALTER MATERIALIZED VIEW %s OWNER TO %s', copy_name, original.relowner::regrole);
    -- Revokes what default privileges have granted, so that the copy has exactly the original's grants.
    FOR statement IN
        SELECT DISTINCT
            format('REVOKE ALL ON %s FROM %s', copy_name, coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
        FROM pg_class, aclexplode(relacl) WHERE oid = copy_name::regclass AND grantee <> relowner
    LOOP
        EXECUTE statement;
    END LOOP;
    PERFORM recsys._grant_privilege(privilege_type || columns, 'view', copy_name, grantee, is_grantable)
    FROM (
        SELECT '', original.relacl
        UNION ALL
        SELECT format(' (%I)', attname), attacl FROM pg_attribute WHERE attrelid = matview
    ) AS acls (columns, acl), aclexplode(acl);
    IF with_data AND original.relispopulated THEN
        CALL recsys._refresh_matview(copy_name);
    END IF;

    CALL recsys._lock_relations(recsys._find_dependent_views(ARRAY[original.oid]), timeout => '2 seconds');
    CALL recsys._rename_retired_object(
        ROW('materialized view', name, original.relname, 'user_owned', NULL, original.oid, NULL)::recsys._objects
    );
    EXECUTE format('ALTER MATERIALIZED VIEW %s RENAME TO %I', copy_name, original.relname);
    FOREACH statement IN ARRAY final_statements LOOP
        EXECUTE statement;
    END LOOP;
END;
$$;

COMMENT ON PROCEDURE recsys._rebuild_matview IS 'Internal: recreates matview, with its grants, indexes and comments.';

-- matview_mode is skip, dry_run or refresh. A refresh can be slow, so it is deferred while the upgrade holds locks.
CREATE OR REPLACE PROCEDURE recsys._rebind_dependents(matview_mode text)
LANGUAGE plpgsql
AS $$
DECLARE
    dependent recsys._retired_dependencies;
    attempted text[] := '{}';
    errors jsonb := '{}';
    error_details text;
BEGIN
    LOOP
        SELECT * INTO dependent FROM recsys._retired_dependencies
        WHERE alias IS NOT NULL AND format('%s %s', objid, retired_objid) <> ALL(attempted)
            AND (kind <> 'materialized view' OR matview_mode <> 'skip')
        ORDER BY objid;
        EXIT WHEN NOT FOUND;
        attempted := attempted || format('%s %s', dependent.objid, dependent.retired_objid);

        BEGIN
            IF dependent.kind = 'view' THEN
                EXECUTE format(
                    'CREATE OR REPLACE VIEW %s %s AS %s', dependent.identity,
                    (
                        SELECT 'WITH (' || array_to_string(reloptions, ', ') || ')'
                        FROM pg_class WHERE oid = dependent.objid
                    ),
                    recsys._restore_original_names(pg_get_viewdef(dependent.objid))
                );
            ELSIF dependent.kind IN ('function', 'procedure') THEN
                EXECUTE recsys._restore_original_names(pg_get_functiondef(dependent.objid));
            ELSIF dependent.kind = 'materialized view' THEN
                CALL recsys._rebuild_matview(dependent.objid, with_data => matview_mode = 'refresh');
            END IF;
        EXCEPTION
            WHEN lock_not_available OR deadlock_detected THEN RAISE;
            WHEN OTHERS THEN errors := errors || jsonb_build_object(dependent.identity, SQLERRM);
        END;
    END LOOP;

    SELECT string_agg(
        format(E'\n  %s %s uses %s%s', kind, identity, name, ' (' || (errors ->> identity) || ')'), '' ORDER BY identity
    )
    INTO error_details FROM recsys._retired_dependencies WHERE matview_mode <> 'skip';
    IF error_details IS NOT NULL THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = 'These objects of yours depend on replaced objects, and can''t be rebound:' || error_details,
            HINT = 'Drop them, or run recsys migrate as a role that can act as their owner and as the schema''s.';
    END IF;
END;
$$;

COMMENT ON PROCEDURE recsys._rebind_dependents IS
'Internal: recreates the user-owned objects that depend on retired objects, so that they use the replacements.';

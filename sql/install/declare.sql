CREATE OR REPLACE PROCEDURE recsys._allow(purposes text[], privilege text, names text[])
LANGUAGE plpgsql
AS $$
BEGIN
    INSERT INTO recsys._privileges (purpose, privilege, name)
    SELECT purpose, privilege, name FROM unnest(purposes) AS purpose, unnest(names) AS name
    ON CONFLICT DO NOTHING;
END;
$$;

COMMENT ON PROCEDURE recsys._allow IS 'Internal: records that each of purposes gets privilege on each of names.';

-- The object can't be dropped yet: user-owned views reference its OID, and a running call may be using it.
CREATE OR REPLACE PROCEDURE recsys._rename_retired_object(retired recsys._objects)
LANGUAGE plpgsql
AS $$
DECLARE
    new_name text := format('_retired_%s_', retired.objid);
    catalog regclass := CASE WHEN retired.kind LIKE '%view' THEN 'pg_class' ELSE 'pg_proc' END;
BEGIN
    EXECUTE format('ALTER %s %s RENAME TO %I', retired.kind, retired.identity, new_name);
    DELETE FROM recsys._objects WHERE objid = retired.objid;
    INSERT INTO recsys._objects (kind, identity, name, state, alias, objid)
    SELECT retired.kind, renamed.identity, retired.name, 'retired', new_name, retired.objid
    FROM pg_identify_object(catalog, retired.objid, 0) AS renamed;
END;
$$;

COMMENT ON PROCEDURE recsys._rename_retired_object IS 'Internal: frees the name of retired for its replacement.';

CREATE OR REPLACE FUNCTION recsys._find_undeclared_objects()
RETURNS SETOF recsys._objects
LANGUAGE sql
AS $$
    SELECT managed.*
    FROM recsys._objects AS managed
    WHERE managed.state <> 'user_owned' AND managed.alias IS NULL AND managed.version = coalesce(
        (SELECT xmin FROM pg_proc WHERE oid = managed.objid),
        (SELECT xmin FROM pg_rewrite WHERE ev_class = managed.objid AND rulename = '_RETURN')
    )
$$;

COMMENT ON FUNCTION recsys._find_undeclared_objects IS
'Internal: returns the managed routines and views that this upgrade has not redeclared.';

CREATE OR REPLACE PROCEDURE recsys._begin_declaring()
LANGUAGE plpgsql
AS $$
BEGIN
    CALL recsys._record_schema_changes();
    CALL recsys._lock_with_views();
    DELETE FROM recsys._privileges;
END;
$$;

COMMENT ON PROCEDURE recsys._begin_declaring IS 'Internal: runs after the revisions and before the routine files.';

-- Replaces the object in place if possible, which preserves its grants and the user-owned views on it.
CREATE OR REPLACE PROCEDURE recsys._declare(name text, statements text)
LANGUAGE plpgsql
AS $$
DECLARE
    outdated recsys._objects;
BEGIN
    EXECUTE statements;
EXCEPTION WHEN invalid_function_definition OR invalid_table_definition OR ambiguous_function OR wrong_object_type THEN
    -- The result type, columns or arguments have changed, which CREATE OR REPLACE rejects.
    FOR outdated IN SELECT * FROM recsys._find_undeclared_objects() AS managed WHERE managed.name = _declare.name LOOP
        CALL recsys._rename_retired_object(outdated);
    END LOOP;
    EXECUTE statements;
END;
$$;

COMMENT ON PROCEDURE recsys._declare IS 'Internal: runs statements to create or replace the routine or view name.';

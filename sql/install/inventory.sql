CREATE OR REPLACE VIEW recsys._schema_objects AS
SELECT
    member.classid, member.objid, identified.type AS kind, identified.identity,
    coalesce(pg_proc.proname, member.name, identified.name, '')::text AS name,
    coalesce(pg_proc.xmin, pg_rewrite.xmin) AS version
FROM (
    SELECT classid, objid, NULL::name AS name
    FROM pg_depend
    WHERE refclassid = 'pg_namespace'::regclass AND refobjid = to_regnamespace('recsys') AND deptype = 'n'
    UNION ALL
    SELECT pg_trigger.tableoid, pg_trigger.oid, pg_trigger.tgname
    FROM pg_trigger INNER JOIN pg_class ON pg_trigger.tgrelid = pg_class.oid
    WHERE pg_class.relnamespace = to_regnamespace('recsys') AND NOT pg_trigger.tgisinternal
) AS member
CROSS JOIN LATERAL pg_identify_object(member.classid, member.objid, 0) AS identified
LEFT JOIN pg_proc ON member.classid = pg_proc.tableoid AND member.objid = pg_proc.oid
LEFT JOIN pg_rewrite
    ON identified.type = 'view' AND member.objid = pg_rewrite.ev_class AND pg_rewrite.rulename = '_RETURN';

COMMENT ON VIEW recsys._schema_objects IS 'Internal: every object in the schema, and the triggers on its tables.';

-- Objects are identified by name between upgrades, because a dump doesn't preserve OIDs, and by OID during one.
CREATE OR REPLACE PROCEDURE recsys._snapshot_schema_objects()
LANGUAGE plpgsql
AS $$
BEGIN
    INSERT INTO recsys._objects (kind, identity, name, objid, state)
    SELECT kind, identity, name, objid, CASE
        WHEN objid IN (
            'recsys._objects'::regclass, 'recsys._schema_objects'::regclass,
            'recsys._snapshot_schema_objects'::regproc, 'recsys._record_schema_changes'::regproc
        ) THEN 'new'
        ELSE 'user_owned'
    END
    FROM recsys._schema_objects
    ON CONFLICT (kind, identity) DO UPDATE SET objid = excluded.objid;
    DELETE FROM recsys._objects WHERE objid IS NULL;
END;
$$;

COMMENT ON PROCEDURE recsys._snapshot_schema_objects IS
'Internal: records each object''s OID before an upgrade, and whether it is managed or user-owned.';

CREATE OR REPLACE PROCEDURE recsys._record_schema_changes()
LANGUAGE plpgsql
AS $$
DECLARE
    previous_rows recsys._objects[] := ARRAY(SELECT _objects FROM recsys._objects);
BEGIN
    DELETE FROM recsys._objects;
    INSERT INTO recsys._objects (kind, identity, name, state, alias, objid, version)
    SELECT
        actual.kind, actual.identity, CASE WHEN previous.alias IS NULL THEN actual.name ELSE previous.name END,
        coalesce(previous.state, 'new'), previous.alias, actual.objid, actual.version
    FROM recsys._schema_objects AS actual
    LEFT JOIN unnest(previous_rows) AS previous USING (kind, objid);
END;
$$;

COMMENT ON PROCEDURE recsys._record_schema_changes IS 'Internal: updates _objects after creates, renames and drops.';

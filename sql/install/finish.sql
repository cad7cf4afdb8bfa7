-- Grants on existing objects are left unchanged, so that a privilege that a DBA has revoked stays revoked.
CREATE OR REPLACE PROCEDURE recsys._grant_new_objects()
LANGUAGE plpgsql
AS $$
DECLARE
    created recsys._objects;
    grant_count bigint;
    schema_acl aclitem[] := (SELECT nspacl FROM pg_namespace WHERE nspname = 'recsys');
BEGIN
    -- Tables sort before sequences, because an owned sequence can change owner only through its table.
    FOREACH created IN ARRAY ARRAY(
        SELECT _objects FROM recsys._objects WHERE state = 'new' AND kind <> 'trigger' ORDER BY kind DESC
    ) LOOP
        EXECUTE format('ALTER %s %s OWNER TO %s', created.kind, created.identity, recsys._get_schema_owner());
        CONTINUE WHEN created.kind = 'type';
        -- PostgreSQL lets PUBLIC call any new function, and default privileges may have granted it more.
        EXECUTE format('REVOKE ALL ON %s %s FROM PUBLIC', replace(created.kind, 'view', 'table'), created.identity);
    END LOOP;

    WITH
        -- These run with the caller's privileges, so granting them exposes nothing.
        invoker_helpers AS (SELECT oid FROM pg_proc WHERE starts_with(proname, '_') AND NOT prosecdef),
        replacements AS (
            SELECT replacement.kind, replacement.identity, retired.objid AS retired_objid
            FROM recsys._objects AS replacement
            INNER JOIN recsys._objects AS retired ON replacement.name IN (retired.name, '_' || retired.name)
            WHERE retired.state = 'retired' AND replacement.state = 'new' AND replacement.kind <> 'trigger'
                AND replacement.objid NOT IN (TABLE invoker_helpers)
        ),
        grants AS (
            SELECT privilege_type AS privilege, kind, identity, grantee, is_grantable
            FROM replacements
            CROSS JOIN aclexplode(coalesce(
                (SELECT proacl FROM pg_proc WHERE oid = retired_objid),
                (SELECT relacl FROM pg_class WHERE oid = retired_objid)
            ))
            WHERE (kind, privilege_type) <> ('view', 'MAINTAIN')
            UNION ALL
            SELECT privilege, kind, identity, grantee, FALSE
            FROM recsys._purpose_grants
            INNER JOIN recsys._role_purposes USING (purpose)
            WHERE objid IN (TABLE invoker_helpers)
                OR (state = 'new' AND identity NOT IN (SELECT identity FROM replacements))
        )
    SELECT count(recsys._grant_privilege(privilege, kind, identity, grantee, is_grantable)) INTO grant_count
    FROM (
        SELECT grants.* FROM grants
        LEFT JOIN aclexplode(schema_acl) WITH ORDINALITY AS schema_grant USING (grantee)
        -- ACL entries in this order make pg_dump's output match that of a fresh install.
        ORDER BY schema_grant.ordinality
    ) AS ordered_grants;
END;
$$;

COMMENT ON PROCEDURE recsys._grant_new_objects IS 'Internal: sets the owner and grants of objects in the state new.';

CREATE OR REPLACE PROCEDURE recsys._finish_upgrade()
LANGUAGE plpgsql
AS $$
DECLARE
    retired recsys._objects;
    name_conflicts text := (
        SELECT string_agg(previous.identity, ', ')
        FROM recsys._objects AS previous INNER JOIN recsys._schema_objects AS actual USING (kind, objid)
        WHERE previous.state = 'user_owned' AND previous.version <> actual.version
    );
BEGIN
    IF name_conflicts IS NOT NULL THEN
        RAISE duplicate_object USING
            MESSAGE = format('Your %s has a name that this version uses, so nothing was changed.', name_conflicts),
            HINT = 'Rename it, or move it to another schema.';
    END IF;

    UPDATE recsys._objects SET state = 'retired' WHERE objid IN (SELECT objid FROM recsys._find_undeclared_objects());
    CALL recsys._record_schema_changes();
    -- An old overload would make calls ambiguous.
    FOR retired IN
        SELECT * FROM recsys._objects
        WHERE state = 'retired' AND alias IS NULL AND kind IN ('function', 'procedure') AND name IN (
            SELECT name FROM recsys._objects WHERE state IN ('new', 'installed') AND kind IN ('function', 'procedure')
        )
    LOOP
        CALL recsys._rename_retired_object(retired);
    END LOOP;
    CALL recsys._grant_new_objects();

    CALL recsys._rebind_dependents(matview_mode => 'skip');
    BEGIN
        CALL recsys._rebind_dependents(matview_mode => 'dry_run');
        RAISE transaction_rollback;
    EXCEPTION WHEN SQLSTATE '40000' THEN
        -- The handler matches all of class 40, which includes deadlock_detected.
        IF SQLSTATE <> '40000' THEN
            RAISE;
        END IF;
    END;
    CALL recsys._clear_upgrade_state();
END;
$$;

COMMENT ON PROCEDURE recsys._finish_upgrade IS 'Internal: retires undeclared objects, grants, and rebinds dependents.';

CREATE OR REPLACE PROCEDURE recsys._clear_upgrade_state()
LANGUAGE sql
AS $$
    DELETE FROM recsys._objects WHERE state = 'user_owned';
    UPDATE recsys._objects SET state = replace(state, 'new', 'installed'), objid = NULL, version = NULL;
$$;

COMMENT ON PROCEDURE recsys._clear_upgrade_state IS 'Internal: resets the parts of _objects that only an upgrade uses.';

CREATE OR REPLACE PROCEDURE recsys._wait_for_running_calls()
LANGUAGE plpgsql
AS $$
DECLARE
    deadline timestamptz := clock_timestamp() + interval '15 seconds';
    active_transactions text[];
BEGIN
    LOOP
        -- Sleeping first lets a call that has just started lock a table, so that it appears in pg_locks.
        PERFORM pg_sleep(0.1), pg_stat_clear_snapshot();
        active_transactions := ARRAY(
            SELECT DISTINCT virtualtransaction
            FROM pg_locks
            INNER JOIN pg_class ON relation = pg_class.oid AND relnamespace = 'recsys'::regnamespace
            INNER JOIN pg_stat_activity USING (pid)
            WHERE datname = current_database() AND pid <> pg_backend_pid() AND mode <> 'ShareUpdateExclusiveLock'
                AND usesysid IS NOT NULL AND (state LIKE 'idle%') IS NOT TRUE
                AND (active_transactions IS NULL OR virtualtransaction = ANY(active_transactions))
        );
        EXIT WHEN cardinality(active_transactions) = 0 OR clock_timestamp() > deadline;
    END LOOP;
END;
$$;

COMMENT ON PROCEDURE recsys._wait_for_running_calls IS 'Internal: waits up to 15 s for statements that use the schema.';

-- A call that started before the upgrade resolves its helper routines by name at run time. So retired objects are
-- dropped in a second transaction, after the upgrade has committed and those calls have finished.
CREATE OR REPLACE PROCEDURE recsys._drop_retired()
LANGUAGE plpgsql
AS $$
DECLARE
    retired recsys._objects;
BEGIN
    IF NOT EXISTS (SELECT FROM recsys._objects WHERE state = 'retired') THEN
        RETURN;
    END IF;
    -- Runs here because it is slow and needs the new routines, and this transaction holds no blocking locks yet.
    PERFORM recsys._fill_search_index();
    CALL recsys._wait_for_running_calls();
    CALL recsys._snapshot_schema_objects();
    -- Raises if a retained object still depends on a retired one, so CASCADE drops only retired objects.
    CALL recsys._rebind_dependents(matview_mode => 'refresh');

    FOR retired IN DELETE FROM recsys._objects WHERE state = 'retired' RETURNING * LOOP
        EXECUTE format('DROP %s IF EXISTS %s CASCADE', retired.kind, retired.identity);
    END LOOP;
    CALL recsys._clear_upgrade_state();
END;
$$;

COMMENT ON PROCEDURE recsys._drop_retired IS 'Internal: drops the objects that the last upgrade retired.';

-- name: rebuild_in_transaction
DO $$
DECLARE
    step integer := 1;
    build_id bigint;
BEGIN
    WHILE recsys._sync_step(step, is_full => TRUE, force => TRUE) LOOP
        step := step + 1;
    END LOOP;

    build_id := (recsys._begin_build('rebuild', force => TRUE)).build_id;
    CALL recsys._run_stages(build_id, should_commit => FALSE);
END;
$$;

-- name: clear
-- Keeps what the app's migrations have configured: mirrors and settings.
DO $$
DECLARE
    table_name regclass;
BEGIN
    -- Two passes, because delete triggers write to other tables. This is still faster than TRUNCATE.
    FOR table_name IN
        SELECT oid FROM generate_series(1, 2) AS pass, pg_class
        WHERE relnamespace = 'recsys'::regnamespace AND relkind = 'r'
            AND relname IN (SELECT managed.name FROM recsys._objects AS managed)
            AND relname <> ALL('{alembic_version, _objects, _privileges, _row_locks, _erasure_salt, settings, mirrors}')
        ORDER BY pass
    LOOP
        EXECUTE 'DELETE FROM ' || table_name;
    END LOOP;
    UPDATE recsys.mirrors SET synced_at = NULL, compared_at = NULL, compared_rows = NULL, error = NULL;
END;
$$;

-- A procedure that commits can't set search_path, so these qualify every type, function and operator.

-- The stage loop for one connection. recsys/model/build.py calls the same two functions, to run parts in parallel.
-- should_commit keeps transactions short, so that vacuum can progress. Django's tests pass FALSE, and roll back.
CREATE OR REPLACE PROCEDURE recsys._run_stages(build_id bigint, should_commit boolean)
LANGUAGE plpgsql
AS $$
DECLARE
    step pg_catalog.record;
BEGIN
    LOOP
        step := recsys._advance_stage(build_id, jobs => 1);
        EXIT WHEN step.stage IS NULL;
        IF should_commit AND step.shares_snapshot THEN
            COMMIT;
            SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
        END IF;

        FOR part IN 1..step.part_count LOOP
            IF should_commit AND NOT step.shares_snapshot THEN
                COMMIT AND CHAIN;
            END IF;
            BEGIN
                PERFORM recsys._run_part(build_id, part, step.part_count);
            EXCEPTION WHEN OTHERS OR query_canceled THEN
                IF should_commit THEN
                    PERFORM recsys._fail_build(build_id, SQLERRM, SQLSTATE);
                    COMMIT;
                END IF;
                RAISE;
            END;
        END LOOP;

        IF should_commit THEN
            COMMIT;
            SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
        END IF;
    END LOOP;
END;
$$;

COMMENT ON PROCEDURE recsys._run_stages IS 'Internal: runs all stages of build_id on this connection.';

CREATE OR REPLACE PROCEDURE recsys._run_build(kind text, force boolean)
LANGUAGE plpgsql
AS $$
DECLARE
    build pg_catalog.record;
    sync_error pg_catalog.text;
    sync_error_code pg_catalog.text;
BEGIN
    -- A sync error is raised only after the build, so that erasures still reach the model.
    CALL recsys._try_sync(kind OPERATOR(pg_catalog.=) 'rebuild', FALSE, 1, sync_error, sync_error_code);
    build := recsys._begin_build(kind, force);
    IF build.build_id IS NULL THEN
        RAISE NOTICE '%', build.skipped;
    ELSE
        CALL recsys._run_stages(build.build_id, should_commit => TRUE);
    END IF;
    COMMIT;
    PERFORM recsys._report_sync(sync_error, sync_error_code, TRUE);
END;
$$;

COMMENT ON PROCEDURE recsys._run_build IS 'Internal: syncs, and then runs a build of kind "rebuild" or "refresh".';

CREATE OR REPLACE PROCEDURE recsys.rebuild(force boolean DEFAULT FALSE)
LANGUAGE plpgsql
AS $$
BEGIN
    CALL recsys._run_build('rebuild', force);
END;
$$;

COMMENT ON PROCEDURE recsys.rebuild IS
'Builds the model from all purchases and ratings, even a nearly empty one with force. Call it outside a transaction.';

CREATE OR REPLACE PROCEDURE recsys.refresh()
LANGUAGE plpgsql
AS $$
BEGIN
    CALL recsys._run_build('refresh', FALSE);
END;
$$;

COMMENT ON PROCEDURE recsys.refresh IS
'Updates the model with the rows written since the last build. It commits, so call it outside a transaction.';

CALL recsys._allow('{builder}', 'EXECUTE', '{rebuild, refresh}');

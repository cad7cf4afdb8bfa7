-- Each routine takes (config, part, part_count). The parts of a stage may run concurrently, on separate connections.
CREATE OR REPLACE VIEW recsys._build_stages AS
SELECT *
FROM (
    VALUES
        ('rebuild', 1, 'items', '_stage_item_numbers'),
        ('rebuild', 2, 'buyers', '_read_buyers'),
        ('rebuild', 3, 'norms', '_sum_norms'),
        ('rebuild', 4, 'pairs', '_find_pairs'),
        ('rebuild', 5, 'categories', '_find_category_pairs'),
        ('rebuild', 6, 'publish', '_publish'),
        ('rebuild', 7, 'tidy', '_clean_up_build'),
        ('refresh', 1, 'refresh', '_refresh_model'),
        ('refresh', 2, 'tidy', '_clean_up_build')
) AS stage (kind, stage_no, name, routine);

COMMENT ON VIEW recsys._build_stages IS 'Internal: the stages of each kind of build, in order, with their routines.';

-- jobs is the number of connections available. With shares_snapshot, all parts must read one snapshot.
CREATE OR REPLACE FUNCTION recsys._advance_stage(
    build_id bigint, jobs integer, OUT stage text, OUT part_count integer, OUT shares_snapshot boolean
)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    build recsys.builds := recsys._join_build(build_id);
    stages text[] := ARRAY(SELECT name FROM recsys._build_stages WHERE kind = build.kind ORDER BY stage_no);
    -- Estimated from the size on disk, since statistics may be stale.
    row_count bigint := (pg_relation_size('recsys.purchases') + pg_relation_size('recsys.ratings')) / 80;
BEGIN
    stage := stages[coalesce(array_position(stages, build.stage), 0) + 1];
    shares_snapshot := stage = 'buyers';
    part_count := CASE
        WHEN row_count < 40000 THEN 1
        WHEN stage IN ('norms', 'categories') THEN cardinality(recsys._get_chunk_scopes())
        -- Each of these parts scans its whole input, so there are only enough to limit a sort to a few GB.
        WHEN stage IN ('buyers', 'pairs') THEN jobs * least(1 + row_count / 25000000 / jobs, 1 + 16 / jobs)
        ELSE 1
    END;

    UPDATE recsys.builds SET
        timings = timings || jsonb_build_object(
            build.stage, round(extract(EPOCH FROM clock_timestamp() - stage_started_at), 3)
        ) - 'start',
        stage = _advance_stage.stage,
        stage_started_at = CASE WHEN _advance_stage.stage IS NOT NULL THEN clock_timestamp() END
    WHERE builds.build_id = _advance_stage.build_id;
END;
$$;

COMMENT ON FUNCTION recsys._advance_stage IS 'Internal: records a stage''s duration, and returns the next or NULL.';

CREATE OR REPLACE FUNCTION recsys._run_part(build_id bigint, part integer, part_count integer)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
-- With default settings, these queries take longer to compile than to run.
SET jit = off
-- With config as a constant, the planner removes the branches that it turns off.
SET plan_cache_mode = force_custom_plan
-- The tables were just filled and have no statistics, so the planner would cost single-row lookups as large scans.
SET enable_bitmapscan = off
SET enable_memoize = off
AS $$
DECLARE
    build recsys.builds := recsys._join_build(build_id);
    routine_name text := (SELECT routine FROM recsys._build_stages WHERE (kind, name) = (build.kind, build.stage));
BEGIN
    IF build.state = 'running' AND NOT EXISTS (SELECT FROM recsys._staged_build) THEN
        RAISE data_corrupted USING MESSAGE = 'The server crashed or failed over, and the build lost its staged rows.';
    END IF;
    IF pg_size_bytes(current_setting('work_mem')) < pg_size_bytes('128MB') THEN
        SET LOCAL work_mem = '128MB';
    END IF;

    EXECUTE format('SELECT recsys.%I($1, $2, $3)', routine_name)
    USING jsonb_populate_record(NULL::recsys.settings, build.settings), part, part_count;
END;
$$;

COMMENT ON FUNCTION recsys._run_part IS 'Internal: runs one part of the current stage of build_id.';

CALL recsys._allow('{builder}', 'EXECUTE', '{_advance_stage, _run_part}');

CREATE OR REPLACE FUNCTION recsys._format_age(since timestamptz)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT CASE WHEN seconds < 2 THEN 'a second' ELSE floor(seconds / unit_seconds) || ' ' || unit END
    FROM date_part('epoch', now() - since) AS seconds,
        (VALUES (86400, 'days'), (3600, 'hours'), (60, 'minutes'), (1, 'seconds')) AS units (unit_seconds, unit)
    WHERE seconds >= 2 * unit_seconds OR unit_seconds = 1
    ORDER BY unit_seconds DESC
    LIMIT 1
$$;

COMMENT ON FUNCTION recsys._format_age IS 'Internal: formats now() - since as text, such as "3 days".';

CREATE OR REPLACE FUNCTION recsys.problems(
    max_age interval DEFAULT '26 hours', max_lag interval DEFAULT NULL, max_silence interval DEFAULT '7 days'
)
RETURNS TABLE (is_critical boolean, problem text, fix text)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
DECLARE
    -- Read before the liveness check, so that a build that starts in between is not reported as interrupted.
    latest_build_id bigint := (SELECT build_id FROM recsys._latest_build);
    is_build_alive boolean := pg_is_in_recovery() OR recsys._is_build_alive();
    -- The latest finished or interrupted build. A retry that is still running does not hide a failure.
    last_build recsys.builds := (
        SELECT builds FROM recsys.builds
        WHERE state <> 'running' OR (build_id = latest_build_id AND NOT is_build_alive)
        ORDER BY build_id DESC
        LIMIT 1
    );
    is_rebuilding boolean := EXISTS (
        SELECT FROM recsys._latest_build
        WHERE kind = 'rebuild' AND state = 'running' AND build_id IS DISTINCT FROM last_build.build_id
    );
    served recsys.builds := (SELECT builds FROM recsys.builds INNER JOIN recsys._served_rebuild USING (build_id));
    pending_since timestamptz := (SELECT min(written_at) FROM recsys.pending WHERE kind <> 'migration');
    has_data boolean := EXISTS (SELECT FROM recsys.purchases) OR EXISTS (SELECT FROM recsys.ratings);
    -- A rebuild that a migration has requested is not reported: the served model is still valid.
    rebuild_reason text := (
        SELECT message FROM recsys._get_rebuild_reason() WHERE NOT is_rebuilding AND code <> 'migration'
    );
    erasure record := recsys._find_stuck_erasure();
    mirror recsys.mirrors := (SELECT mirrors FROM recsys.mirrors ORDER BY synced_at NULLS FIRST LIMIT 1);
    rejected_count bigint := (SELECT sum(rejected) FROM recsys.mirrors);
    model_clock timestamptz := recsys._get_model_clock();
    -- model_clock is never later than the newest order, so a recent one makes the search unnecessary.
    newest_order_at timestamptz := CASE
        WHEN model_clock >= now() - max_silence THEN model_clock ELSE recsys._find_newest_order_time()
    END;
    -- Old orders that were loaded within max_silence do not indicate a stalled feed.
    is_feed_stalled boolean := CASE WHEN newest_order_at < now() - max_silence THEN pending_since IS NULL AND (
        SELECT min(finished_at) FROM recsys.builds WHERE state = 'done' AND shop_clock IS NOT DISTINCT FROM model_clock
    ) < now() - max_silence END;
BEGIN
    RETURN QUERY
    SELECT checks.is_critical, checks.problem, checks.fix
    FROM (
        VALUES
        (NOT has_data, TRUE, 'There are no purchases or ratings.', 'Run: recsys load FILE, or recsys connect'),
        (
            mirror.error IS NOT NULL,
            -- object_in_use: the sync aborted on a lock conflict, and the next one catches up.
            mirror.error_code <> '55006',
            'The last sync failed: ' || mirror.error,
            'Fix that, then run: recsys sync'
        ),
        (
            rejected_count > 0,
            FALSE,
            format('The sync skips %s invalid rows.', rejected_count),
            'Correct them in the source. They are listed in recsys.sync_rejects.'
        ),
        (
            mirror.synced_at < now() - least(max_lag, max_age),
            TRUE,
            format('The shop''s tables were last synced %s ago.', recsys._format_age(mirror.synced_at)),
            'Run recsys refresh now, and schedule it every minute.'
        ),
        (has_data AND served.build_id IS NULL, TRUE, 'There is no model yet.', 'Run: recsys rebuild'),
        (
            last_build.state <> 'done',
            TRUE,
            format(
                'The last %s failed at the stage "%s": %s', last_build.kind, last_build.stage,
                coalesce(last_build.error, 'The build was interrupted.')
            ),
            CASE last_build.error_code
                -- object_not_in_prerequisite_state, query_canceled and configuration_limit_exceeded.
                WHEN '55000' THEN 'Bring the data back, or run: recsys rebuild --force'
                WHEN '57014'
                    THEN 'If it timed out, raise the role''s statement_timeout. Run: recsys ' || last_build.kind
                WHEN '53400' THEN 'Raise the role''s temp_file_limit or work_mem, then run: recsys ' || last_build.kind
                ELSE 'Run: recsys ' || last_build.kind
            END
        ),
        (
            rebuild_reason IS NOT NULL AND served.build_id IS NOT NULL AND last_build.state = 'done',
            TRUE,
            format('The model is stale: %s.', rebuild_reason),
            'Run: recsys rebuild'
        ),
        (
            -- An old model is not stale if no data has changed since it was built.
            served.finished_at < now() - max_age AND (pending_since IS NOT NULL OR latest_build_id > served.build_id),
            TRUE,
            format('The model is stale: the last rebuild is %s old.', recsys._format_age(served.finished_at)),
            CASE
                WHEN is_rebuilding THEN 'A rebuild is running. If recsys.builds shows that it has stalled, end it.'
                ELSE 'Run recsys rebuild now, and schedule it every night.'
            END
        ),
        (
            pending_since < now() - max_lag AND NOT is_rebuilding,
            TRUE,
            format('The model is stale: changes have waited for %s.', recsys._format_age(pending_since)),
            'Run recsys refresh now, and schedule it every minute.'
        ),
        (
            max_lag IS NULL AND pending_since < now() - interval '1 hour' AND NOT is_rebuilding,
            FALSE,
            format('Changes have waited for %s to reach the model.', recsys._format_age(pending_since)),
            'Run recsys refresh now, and schedule it every minute.'
        ),
        (erasure.problem IS NOT NULL, TRUE, erasure.problem, erasure.fix),
        (
            EXISTS (SELECT FROM recsys._deleted_items) AND NOT EXISTS (SELECT FROM recsys.items),
            TRUE,
            'The catalogue has been emptied, and a deleted item is never shown.',
            'Load a catalogue, or insert the items'' ids into recsys.items.'
        ),
        (
            EXISTS (SELECT FROM recsys._item_changes),
            FALSE,
            'A load has yet to write some of its changes to the catalogue.',
            'If it was cut off, run it again.'
        ),
        (
            (recsys._get_settings()).tuned AND served.build_id IS NOT NULL
                AND NOT EXISTS (SELECT FROM recsys._product_features),
            FALSE,
            'The setting tuned is on, but the model has no tuning in it, so the lists are untuned.',
            'Run: recsys tune --apply'
        ),
        (
            EXISTS (SELECT FROM recsys._item_embeddings) AND recsys._has_stale_embeddings(),
            FALSE,
            'The taste vectors were computed before the latest erasure.',
            'Run recsys rebuild as the schema''s owner, with the extra "evaluate" installed.'
        ),
        (
            newest_order_at < now() - max_silence,
            is_feed_stalled IS TRUE,
            format('The newest order is %s days old.', to_char(extract(DAY FROM now() - newest_order_at), 'FM999,999')),
            'Load newer orders, or check what feeds recsys.purchases.'
        ),
        (
            served.items_with_neighbours < served.items / 2.0,
            FALSE,
            format('%s of %s items have no neighbours.', served.items - served.items_with_neighbours, served.items),
            'Load more orders, or a catalogue, so that their lists can fall back on like items.'
        )
    ) AS checks (applies, is_critical, problem, fix)
    WHERE checks.applies;
END;
$$;

COMMENT ON FUNCTION recsys.problems IS 'Returns each problem with the model and its fix. Alert on is_critical.';

CALL recsys._allow('{any}', 'EXECUTE', '{problems}');

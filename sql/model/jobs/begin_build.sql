CREATE OR REPLACE FUNCTION recsys._begin_build(
    kind text, force boolean, engine text DEFAULT 'sql', OUT build_id bigint, OUT skipped text
)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
DECLARE
    rebuild_reason text;
    erasure record;
    last_error text;
BEGIN
    IF pg_is_in_recovery() THEN
        skipped := 'This server is a standby, so nothing was done. Its model comes from the primary.';
        RETURN;
    ELSIF NOT recsys._acquire_build_lock(kind) THEN
        skipped := 'Another rebuild or refresh is running, or an upgrade, so nothing was done.';
        erasure := recsys._find_stuck_erasure();
        IF erasure.problem IS NOT NULL THEN
            RAISE object_in_use USING MESSAGE = erasure.problem || ' Nothing was done.', HINT = erasure.fix;
        ELSIF kind = 'rebuild' THEN
            RAISE object_in_use USING MESSAGE = skipped;
        END IF;
        RETURN;
    END IF;

    -- This transaction holds the lock, so an unfinished previous build was interrupted.
    UPDATE recsys.builds SET
        state = 'failed',
        failed_at = stage_started_at,
        error = 'The build was interrupted: its client was killed, its connection lost or the server stopped.'
    WHERE builds.build_id = (SELECT latest.build_id FROM recsys._latest_build AS latest) AND state = 'running';
    UPDATE recsys.builds SET stage = NULL, stage_started_at = NULL
    WHERE builds.build_id = (SELECT latest.build_id FROM recsys._latest_build AS latest) AND state = 'done'
        AND stage IS NOT NULL;
    PERFORM recsys._clear_staging();

    IF kind = 'refresh' THEN
        rebuild_reason := (recsys._get_rebuild_reason()).message;
        IF rebuild_reason IS NOT NULL THEN
            SELECT (array_agg(error ORDER BY failed.build_id DESC))[1] INTO last_error
            FROM recsys.builds AS failed
            WHERE failed.kind = 'rebuild' AND failed_at > now() - interval '6 hours'
                AND failed.build_id > coalesce((SELECT served.build_id FROM recsys._served_rebuild AS served), 0)
            HAVING count(*) >= 2 AND sum(failed_at - started_at) > interval '10 minutes';
            IF FOUND THEN
                RAISE object_not_in_prerequisite_state USING
                    MESSAGE = 'A rebuild is needed, but rebuilds keep failing, so none was started: ' || last_error,
                    HINT = 'Fix that error, then run: recsys rebuild';
            END IF;
            kind := 'rebuild';
        ELSIF NOT EXISTS (SELECT FROM recsys.pending) AND NOT EXISTS (SELECT FROM recsys._products_to_refresh) THEN
            skipped := 'The model is up to date.';
            RETURN;
        END IF;
    END IF;

    IF kind = 'rebuild' THEN
        -- Safe even if this rebuild fails: until one is published, every refresh becomes a rebuild.
        PERFORM recsys._clear_tables(
            'recsys._item_numbers', 'recsys._chunks', 'recsys._norms', 'recsys._dirty_products'
        );
        DELETE FROM recsys.pending WHERE ctid = ANY(ARRAY(SELECT ctid FROM recsys.pending FOR UPDATE SKIP LOCKED));
    END IF;

    INSERT INTO recsys.builds (kind, reason, engine, forced, settings, stage, stage_started_at)
    VALUES (
        kind, rebuild_reason, CASE kind WHEN 'rebuild' THEN engine ELSE 'sql' END, force IS TRUE,
        to_jsonb(recsys._get_settings()), 'start', clock_timestamp()
    )
    RETURNING builds.build_id INTO build_id;
    INSERT INTO recsys._staged_build DEFAULT VALUES;

    -- Keeps the last 10,000 builds, about a week of refreshes, and every published rebuild.
    DELETE FROM recsys.builds AS old
    WHERE old.build_id BETWEEN _begin_build.build_id - 11000 AND _begin_build.build_id - 10000
        AND (old.kind, old.state) <> ('rebuild', 'done');
END;
$$;

COMMENT ON FUNCTION recsys._begin_build IS 'Internal: starts a build of kind, or returns why it was skipped.';

CREATE OR REPLACE FUNCTION recsys._finish_build(build recsys.builds, dirty_products integer[])
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    is_rebuild boolean := dirty_products IS NULL;
    served recsys.builds := (SELECT builds FROM recsys.builds INNER JOIN recsys._served_rebuild USING (build_id));
    data_loss text;
BEGIN
    UPDATE recsys.builds SET
        state = 'done',
        finished_at = clock_timestamp(),
        shop_clock = (SELECT clock FROM recsys._model_stats),
        interests = (SELECT coalesce(sum(sales.interests), 0) FROM recsys._staged_sales AS sales WHERE is_rebuild),
        (customers, guests) = (
            SELECT count(*) FILTER (WHERE NOT is_guest), count(*) FILTER (WHERE is_guest) FROM recsys._chunks
            WHERE is_rebuild AND scope = 'customer' AND first_index = 1
        ),
        (items, dormant_items, items_with_neighbours) = (
            SELECT count(*), count(stats.dormant_since), count(*) FILTER (WHERE list_total > 0)
            FROM recsys._item_numbers
            INNER JOIN recsys.item_stats AS stats USING (item_id)
            INNER JOIN recsys._product_stats USING (product_no)
            WHERE is_rebuild OR product_no = ANY(dirty_products)
        ),
        (pairs, together_pairs) = (
            SELECT
                coalesce(sum(cardinality(scores)) FILTER (WHERE scope = 'customer'), 0),
                coalesce(sum(cardinality(scores)) FILTER (WHERE scope = 'order'), 0)
            FROM recsys._staged_lists
        )
    WHERE build_id = build.build_id
    RETURNING * INTO build;

    data_loss := CASE
        WHEN served.pairs >= 10 AND build.interests < served.interests / 10.0 THEN
            format('%s purchases and ratings, down from %s', build.interests, served.interests)
        WHEN served.items_with_neighbours >= 100
            AND build.items_with_neighbours < served.items_with_neighbours / 10.0 THEN
            format('%s items with a list, down from %s', build.items_with_neighbours, served.items_with_neighbours)
    END;
    IF is_rebuild AND data_loss IS NOT NULL AND NOT build.forced THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('The new model would be nearly empty (%s), so the old one stays.', data_loss),
            HINT = 'If that is intended, run: recsys rebuild --force, or CALL recsys.rebuild(force => true)';
    ELSIF is_rebuild AND build.items_with_neighbours < build.items / 2.0 AND (build.settings -> 'min_shared') > '1' THEN
        RAISE NOTICE USING MESSAGE = format(
            '%s of %s items have no neighbours, as no other item shares %s customers with them (min_shared). '
            'Their lists use the fallback until more orders arrive.',
            build.items - build.items_with_neighbours, build.items, build.settings -> 'min_shared'
        );
    END IF;
END;
$$;

COMMENT ON FUNCTION recsys._finish_build IS
'Internal: marks build as done, in the publishing transaction. Raises if an unforced rebuild is nearly empty.';

CREATE OR REPLACE FUNCTION recsys._fail_build(build_id bigint, error text, error_code text)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM recsys._join_build(build_id);
    UPDATE recsys.builds
    SET state = 'failed', failed_at = clock_timestamp(), error = _fail_build.error, error_code = _fail_build.error_code
    WHERE builds.build_id = _fail_build.build_id AND state = 'running';
    PERFORM recsys._clear_staging();
EXCEPTION WHEN object_in_use THEN
    NULL;  -- A newer build has recorded the failure, and now owns the staging tables.
END;
$$;

COMMENT ON FUNCTION recsys._fail_build IS 'Internal: marks build_id as failed, and clears the staging tables.';

CALL recsys._allow('{builder}', 'EXECUTE', '{_begin_build, _fail_build}');

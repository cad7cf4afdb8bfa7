-- TRUNCATE frees the space without a vacuum, and blocks no request or checkout, since they never use these tables.
-- DELETE handles small tables, and any that stay locked, as by pg_dump.
CREATE OR REPLACE FUNCTION recsys._clear_tables(VARIADIC tables regclass[])
RETURNS void
LANGUAGE plpgsql
-- Just over deadlock_timeout, after which a blocking autovacuum is cancelled.
SET lock_timeout = '1500ms'
AS $$
DECLARE
    large_tables regclass[] := ARRAY(SELECT name FROM unnest(tables) AS name WHERE pg_table_size(name) > 100000);
    table_name regclass;
BEGIN
    IF cardinality(large_tables) > 0 THEN
        BEGIN
            EXECUTE 'TRUNCATE ' || array_to_string(large_tables, ', ');
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            NULL;
        END;
    END IF;
    FOREACH table_name IN ARRAY tables LOOP
        EXECUTE format('DELETE FROM %s', table_name);
    END LOOP;
END;
$$;

COMMENT ON FUNCTION recsys._clear_tables IS 'Internal: empties tables, which only builds and syncs may use.';

CREATE OR REPLACE FUNCTION recsys._clear_staging()
RETURNS void
LANGUAGE sql
RETURN recsys._clear_tables(
    'recsys._staged_build', 'recsys._staged_sales', 'recsys._staged_lists', 'recsys._staged_categories'
);

COMMENT ON FUNCTION recsys._clear_staging IS 'Internal: empties a build''s staging tables.';

CREATE OR REPLACE FUNCTION recsys._clean_up_build(config recsys.settings, part integer, part_count integer)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    build recsys.builds := (SELECT builds FROM recsys.builds INNER JOIN recsys._latest_build USING (build_id));
BEGIN
    PERFORM recsys._clear_staging();
    IF build.kind = 'refresh' THEN
        RETURN;
    END IF;

    BEGIN
        PERFORM gin_clean_pending_list('recsys.shelves_by_facet');
        PERFORM recsys._fill_search_index();
        DELETE FROM recsys.events
        WHERE ctid IN (
            SELECT ctid FROM recsys.events
            WHERE kind IN ('view', 'cart', 'wishlist') AND occurred_at < build.shop_clock - config.event_retention
            FOR UPDATE SKIP LOCKED
        );
        PERFORM recsys._prune_impressions(config.impression_retention);
    EXCEPTION WHEN OTHERS OR query_canceled THEN
        -- The model is already published, so the build has not failed.
        UPDATE recsys.builds SET error = SQLERRM WHERE build_id = build.build_id;
        RAISE NOTICE 'Old events and impressions stay until the next rebuild: %.', SQLERRM;
    END;
END;
$$;

COMMENT ON FUNCTION recsys._clean_up_build IS 'Internal: the last stage. Clears staging and prunes expired rows.';

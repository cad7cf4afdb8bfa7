-- A row may commit long after its updated_at. So the watermark advances only when every transaction that was
-- writing at the time has ended. The minute allows for a transaction's first write, and for the app's clock.
CREATE OR REPLACE FUNCTION recsys._advance_watermark(INOUT mirror recsys.mirrors, report recsys._sync_report)
LANGUAGE plpgsql
AS $$
DECLARE
    watermark timestamptz := least(
        coalesce(greatest(report.newest, mirror.next_read_after), 'epoch'), report.read_at - interval '1 minute'
    );
BEGIN
    IF (report.oldest_xid <= mirror.next_xid) IS NOT TRUE OR mirror.next_xid > report.xid THEN
        mirror.read_after := CASE
            WHEN report.oldest_xid = report.xid THEN watermark
            ELSE coalesce(mirror.next_read_after, least(watermark, report.read_at - interval '1 hour'))
        END;
        mirror.next_read_after := watermark;
        mirror.next_xid := report.xid;
    END IF;
END;
$$;

COMMENT ON FUNCTION recsys._advance_watermark IS 'Internal: sets the time from which the next sync of mirror reads.';

CREATE OR REPLACE FUNCTION recsys._record_sync(
    source_kind text, report recsys._sync_report, is_full boolean, force boolean
)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    mirror recsys.mirrors := (SELECT mirrors FROM recsys.mirrors WHERE kind = source_kind);
    problem text := CASE
        WHEN mirror.compared_rows >= 3 AND report.compared_rows < mirror.compared_rows / 10.0 THEN
            format('is nearly empty (%s rows, down from %s)', report.compared_rows, mirror.compared_rows)
        WHEN report.stored_key_count >= 3 AND report.deleted_key_count > 0.9 * report.stored_key_count THEN
            format('lacks %s of the %s ids that it had', report.deleted_key_count, report.stored_key_count)
    END;
BEGIN
    IF report.compared_rows IS NOT NULL AND problem IS NOT NULL AND NOT force THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('The source of %s %s, so nothing was changed.', source_kind, problem),
            HINT = 'If that is intended, sync or connect with --force, or force => true.';
    END IF;

    mirror := recsys._advance_watermark(mirror, report);
    UPDATE recsys.mirrors SET
        synced_at = report.read_at, error = NULL, error_code = NULL, added = report.added, removed = report.removed,
        compared_at = CASE WHEN report.compared_rows IS NULL THEN compared_at ELSE report.read_at END,
        compared_rows = coalesce(report.compared_rows, compared_rows),
        rejected = (SELECT count(*) FROM recsys.sync_rejects WHERE kind = source_kind),
        read_after = mirror.read_after, next_read_after = mirror.next_read_after, next_xid = mirror.next_xid
    WHERE kind = source_kind;

    -- The catalogue may have been connected after these purchases were copied.
    IF is_full AND source_kind = 'purchases' AND EXISTS (SELECT FROM recsys.mirrors WHERE kind = 'items') THEN
        PERFORM recsys._delete_unlisted_items(
            ARRAY(SELECT item_id FROM recsys.purchases WHERE mirror_id = mirror.mirror_id GROUP BY item_id)
        );
    END IF;
END;
$$;

COMMENT ON FUNCTION recsys._record_sync IS 'Internal: records the sync of a source, or fails if it has emptied.';

CREATE OR REPLACE FUNCTION recsys._lock_for_sync(lock_name text)
RETURNS void
LANGUAGE sql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
RETURN recsys._acquire_exclusive_lock(lock_name);

COMMENT ON FUNCTION recsys._lock_for_sync IS 'Internal: takes the row lock lock_name with the owner''s rights.';

CALL recsys._allow('{builder}', 'EXECUTE', '{_record_sync, _lock_for_sync}');

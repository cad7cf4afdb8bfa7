CREATE OR REPLACE FUNCTION recsys._get_max_pending()
RETURNS integer
LANGUAGE sql IMMUTABLE
RETURN 100000;

COMMENT ON FUNCTION recsys._get_max_pending IS 'Internal: the approximate row limit of pending.';

-- A transaction's "bulk" entry commits with its later writes, so those need no entries. Logging them would take
-- quadratic time, because the rows that an open transaction has pruned can't be vacuumed.
CREATE OR REPLACE FUNCTION recsys._has_written_in_bulk()
RETURNS boolean
LANGUAGE sql STABLE
RETURN current_setting('recsys.written_in_bulk', TRUE) = 'on';

COMMENT ON FUNCTION recsys._has_written_in_bulk IS 'Internal: whether this transaction has overflowed pending.';

CREATE OR REPLACE FUNCTION recsys._record_bulk_write()
RETURNS void
LANGUAGE sql
AS $$
    INSERT INTO recsys.pending (kind) VALUES ('bulk');
    SELECT set_config('recsys.written_in_bulk', 'on', TRUE);
$$;

COMMENT ON FUNCTION recsys._record_bulk_write IS 'Internal: requests a rebuild, and stops logging this transaction.';

-- A full log deletes old entries, and adds a "bulk" entry that forces a rebuild. Skipping new entries instead
-- would lose a write that commits just after a rebuild has begun.
CREATE OR REPLACE FUNCTION recsys._prune_change_log(added_count bigint)
RETURNS void
LANGUAGE plpgsql
SET jit = off
AS $$
BEGIN
    IF EXISTS (SELECT FROM recsys.pending OFFSET recsys._get_max_pending()) THEN
        DELETE FROM recsys.pending
        WHERE ctid = ANY(ARRAY(SELECT ctid FROM recsys.pending LIMIT added_count + 3000 FOR UPDATE SKIP LOCKED));
        PERFORM recsys._record_bulk_write();
    END IF;
EXCEPTION WHEN serialization_failure THEN
    NULL;  -- A concurrent transaction has pruned these rows, which must not fail a checkout.
END;
$$;

COMMENT ON FUNCTION recsys._prune_change_log IS 'Internal: bounds the size of pending if no refresh runs.';

CREATE OR REPLACE FUNCTION recsys._record_lines()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    added_count bigint;
BEGIN
    IF recsys._has_written_in_bulk() THEN
        RETURN NULL;
    ELSIF TG_TABLE_NAME = 'purchases' THEN
        INSERT INTO recsys.pending (item_id, customer_id, order_id, source)
        SELECT item_id, recsys._normalize_customer_id(customer_id), order_id, source FROM written
        WHERE NOT EXISTS (SELECT FROM written OFFSET recsys._get_max_pending());
    ELSE
        INSERT INTO recsys.pending (item_id, customer_id)
        SELECT item_id, recsys._normalize_customer_id(customer_id) FROM written
        WHERE NOT EXISTS (SELECT FROM written OFFSET recsys._get_max_pending());
    END IF;
    GET DIAGNOSTICS added_count = ROW_COUNT;

    IF added_count = 0 THEN
        INSERT INTO recsys.pending (kind) SELECT 'bulk' FROM written LIMIT 1;
    -- About once in 1,000 lines. Counting them with a sequence would change the writer's lastval().
    ELSIF random() * 1000 < added_count THEN
        PERFORM recsys._prune_change_log(added_count);
    END IF;
    RETURN NULL;
END;
$$;

COMMENT ON FUNCTION recsys._record_lines IS 'Internal: logs a statement''s purchases or ratings in pending.';

CREATE OR REPLACE FUNCTION recsys._record_row()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF recsys._has_written_in_bulk() THEN
        RETURN NULL;
    END IF;

    INSERT INTO recsys.pending (kind, item_id, customer_id, order_id, source)
    SELECT DISTINCT
        TG_ARGV[0], image ->> 'item_id', recsys._normalize_customer_id(image ->> 'customer_id'),
        image ->> 'order_id', image ->> 'source'
    FROM unnest(ARRAY[to_jsonb(old), to_jsonb(new)]) AS image
    WHERE image IS NOT NULL OR TG_OP = 'TRUNCATE';

    IF random() < 0.001 THEN
        PERFORM recsys._prune_change_log(1);
    END IF;
    RETURN NULL;
END;
$$;

COMMENT ON FUNCTION recsys._record_row IS 'Internal: logs one changed row, or a TRUNCATE, in pending.';

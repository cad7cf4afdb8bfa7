-- The ingest step. Loads, syncs, batches and single writes all store purchases, ratings and events through it.
-- It runs with the caller's rights, so a role that may only INSERT can use only the mode append.

CREATE OR REPLACE FUNCTION recsys._has_no_orders()
RETURNS boolean
LANGUAGE sql STABLE
RETURN NOT EXISTS (SELECT FROM recsys.purchases) AND NOT EXISTS (SELECT FROM recsys.cancelled_orders);

COMMENT ON FUNCTION recsys._has_no_orders IS 'Internal: the option is_first, for a write of purchases that begins now.';

-- Most orders are new and plainly one sale, or are stored exactly as they come. Only the others need steps 2 to 4.
CREATE OR REPLACE FUNCTION recsys._resolve_orders(
    INOUT rows recsys._ingest_row[], options recsys._ingest_options, OUT removed_count bigint,
    OUT renumbered_count bigint
)
LANGUAGE plpgsql
AS $$
DECLARE
    unchanged_keys text[];
    contested_keys text[];
    contested recsys._ingest_row[];
    stored recsys._stored_line[];
    replaced_count bigint;
BEGIN
    SELECT array_agg(order_key) FILTER (WHERE is_unchanged),
        array_agg(order_key) FILTER (WHERE is_unchanged IS NOT TRUE)
    INTO unchanged_keys, contested_keys
    FROM (
        SELECT
            source, order_id, bool_and(is_live) AS is_live, bool_or(status <> 'sold') IS TRUE AS has_status,
            min(coalesce(customer_id, '')) <> max(coalesce(customer_id, ''))
                OR count(customer_id) = 0 AND max(happened_at) - min(happened_at) > '10 minutes' AS is_ambiguous,
            sum(hash_record_extended((item_id, customer_id, quantity, quantity > 0, happened_at, currency), 0))
                AS checksum
        FROM unnest(rows)
        WHERE order_id IS NOT NULL AND (status IN ('erased', 'rejected', 'deleted')) IS NOT TRUE
        GROUP BY source, order_id
    ) AS incoming
    CROSS JOIN LATERAL (
        SELECT sum(hash_record_extended((item_id, customer_id, quantity, quantity > 0, happened_at, currency), 0))
        FROM recsys._find_stored_lines(incoming.source, incoming.order_id)
        WHERE options.is_first IS NOT TRUE AND (mirror_id = options.mirror_id) IS NOT TRUE
            AND (NOT incoming.is_live OR row_id IS NULL OR mirror_id IS NOT NULL)
    ) AS known (stored_checksum)
    CROSS JOIN LATERAL (
        SELECT recsys._make_order_key(source, order_id) AS order_key,
            checksum = stored_checksum AND NOT has_status AND options.mode <> 'mirror' AS is_unchanged
    ) AS compared
    WHERE stored_checksum IS NOT NULL OR options.mode <> 'mirror' AND (has_status OR is_ambiguous);

    IF unchanged_keys IS NULL AND contested_keys IS NULL THEN
        RETURN;
    END IF;
    SELECT array_agg(line) FILTER (WHERE NOT is_contested), array_agg(line) FILTER (WHERE is_contested)
    INTO rows, contested
    FROM unnest(rows) AS line, LATERAL (
        SELECT CASE WHEN (status IN ('erased', 'rejected', 'deleted')) IS NOT TRUE THEN
            recsys._make_order_key(source, order_id)
        END AS order_key
    ) AS keyed, LATERAL (SELECT (order_key IN (SELECT unnest(contested_keys))) IS TRUE AS is_contested) AS marked
    WHERE (order_key IN (SELECT unnest(unchanged_keys))) IS NOT TRUE;
    IF contested IS NULL THEN
        RETURN;
    END IF;

    stored := ARRAY(
        SELECT line
        FROM (SELECT DISTINCT source, order_id FROM unnest(contested)) AS incoming,
            recsys._find_stored_lines(incoming.source, incoming.order_id) AS line
        WHERE (line.mirror_id = options.mirror_id) IS NOT TRUE
    );
    SELECT * INTO contested, stored, renumbered_count FROM recsys._assign_order_ids(contested, stored, options.mode);
    PERFORM recsys._bind_cancellations(contested, stored)
    WHERE EXISTS (SELECT FROM unnest(stored) WHERE row_id IS NULL AND happened_at IS NULL);
    IF options.mode = 'export' THEN
        removed_count := recsys._store_cancellations(contested, stored, options.is_outdated IS TRUE);
    END IF;
    SELECT * INTO contested, replaced_count FROM recsys._deduplicate_orders(
        ARRAY(SELECT marked FROM recsys._mark_unsold_rows(contested, stored, options.mode) AS marked), stored,
        options.mode, EXISTS (SELECT FROM unnest(contested) WHERE order_id <> recsys._strip_order_suffix(order_id))
    );
    IF options.mode = 'mirror' THEN
        PERFORM recsys._claim_orders(contested, stored, options.mirror_id);
    END IF;
    rows := rows || contested;
    removed_count := coalesce(removed_count, 0) + replaced_count;
END;
$$;

COMMENT ON FUNCTION recsys._resolve_orders IS
'Internal: takes the purchases that have an order id through steps 2 to 4.';

CREATE OR REPLACE FUNCTION recsys._ingest_rows(
    kind text, rows recsys._ingest_row[], options recsys._ingest_options,
    OUT stored_count bigint, OUT removed_count bigint, OUT renumbered_count bigint, OUT skipped recsys._ingest_row[]
)
LANGUAGE plpgsql
%(plan_for_batches)s
AS $$
DECLARE
    replaced_count bigint;
    return_order_ids text[];
    has_dated_orderless_rows boolean;
BEGIN
    rows := recsys._resolve_owners(rows);
    IF kind = 'purchases' AND NOT (options.mode = 'mirror' AND options.is_first) THEN
        SELECT * INTO rows, removed_count, renumbered_count FROM recsys._resolve_orders(rows, options);
    END IF;
    SELECT
        array_agg(line) FILTER (WHERE NOT recsys._is_storable(status)), bool_or(order_id IS NULL AND NOT is_live),
        array_agg(order_id) FILTER (WHERE quantity < 0)
    INTO skipped, has_dated_orderless_rows, return_order_ids
    FROM unnest(rows) AS line;

    IF options.is_first IS NOT TRUE AND (
        options.mode = 'export' OR has_dated_orderless_rows OR kind <> 'events' AND EXISTS (SELECT FROM recsys.mirrors)
    ) THEN
        SELECT * INTO rows, replaced_count FROM recsys._deduplicate_rows(kind, rows, options);
    END IF;
    removed_count := coalesce(removed_count, 0) + coalesce(replaced_count, 0);
    IF options.mode = 'mirror' AND options.is_first IS NOT TRUE THEN
        SELECT * INTO rows, replaced_count FROM recsys._compare_mirrored_rows(kind, rows, options.mirror_id);
        removed_count := removed_count + replaced_count;
    END IF;

    CASE kind
        WHEN 'purchases' THEN
            INSERT INTO recsys.purchases (
                customer_id, item_id, order_id, quantity, purchased_at, source, amount, currency, mirror_id
            )
            SELECT customer_id, item_id, order_id, quantity, happened_at, nullif(source, ''), amount, currency,
                options.mirror_id
            FROM unnest(rows) WHERE recsys._is_storable(status)
            -- Faster to index, and a customer's lines end up on the same pages.
            ORDER BY customer_id, item_id, row_no;
        WHEN 'ratings' THEN
            -- Of two ratings with one time, the later row wins.
            INSERT INTO recsys.ratings (customer_id, item_id, rating, rated_at, mirror_id)
            SELECT customer_id, item_id, rating, happened_at, options.mirror_id
            FROM unnest(rows) WHERE status IS NULL ORDER BY row_no;
        WHEN 'events' THEN
            INSERT INTO recsys.events (customer_id, item_id, kind, occurred_at)
            SELECT customer_id, item_id, event_kind, happened_at FROM unnest(rows) WHERE status IS NULL;
    END CASE;
    GET DIAGNOSTICS stored_count = ROW_COUNT;

    IF return_order_ids IS NOT NULL AND options.mode <> 'mirror' THEN
        PERFORM recsys._deduplicate_returns(return_order_ids);
    END IF;
END;
$$;

COMMENT ON FUNCTION recsys._ingest_rows IS
'Internal: stores rows in the table kind. skipped are those that are erased, unsold or rejected, but not duplicates.';

-- Step 3. Orders and lines that are no sale: by a file's statuses, or by a stored cancellation.

-- An empty item_id is the whole order. If another of its lines is sold, only the item is affected.
CREATE OR REPLACE FUNCTION recsys._list_unsold_items(rows recsys._ingest_row[])
RETURNS TABLE (order_no bigint, item_id text, status text)
LANGUAGE sql STABLE
AS $$
    SELECT DISTINCT order_no, CASE WHEN is_partial THEN item_id ELSE '' END, status
    FROM (
        SELECT
            order_no, item_id, status,
            status = 'voided' OR bool_or(status = 'sold') OVER (PARTITION BY order_no) AS is_partial,
            bool_or(coalesce(status, 'sold') = 'sold' AND quantity > 0) OVER (PARTITION BY order_no, item_id) AS is_sold
        FROM unnest(rows)
    ) AS line
    -- An item may be voided and entered again, or be paid for at the second attempt.
    WHERE status = 'cancelled' OR (status IN ('voided', 'unpaid', 'waiting') AND NOT (is_partial AND is_sold))
$$;

COMMENT ON FUNCTION recsys._list_unsold_items IS 'Internal: returns the orders and items that rows mark as no sale.';

CREATE OR REPLACE FUNCTION recsys._bind_cancellations(rows recsys._ingest_row[], stored recsys._stored_line[])
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
%(plan_for_batches)s
AS $$
BEGIN
    -- cancel_order may have been called before its order arrived. It now applies to that order alone.
    UPDATE recsys.cancelled_orders AS cancelled SET placed_at = arrived.placed_at, customer_id = arrived.customer_id
    FROM (
        SELECT source, order_id, min(happened_at) AS placed_at, min(customer_id) AS customer_id FROM unnest(rows)
        WHERE order_no IN (SELECT order_no FROM unnest(stored) WHERE row_id IS NULL AND happened_at IS NULL)
        GROUP BY source, order_id
    ) AS arrived
    WHERE cancelled.order_id = ANY(ARRAY(SELECT order_id FROM unnest(stored) WHERE row_id IS NULL))
        AND (cancelled.source, cancelled.order_id) = (arrived.source, arrived.order_id)
        AND num_nonnulls(cancelled.placed_at, cancelled.customer_id, buyer_tag) = 0;
END;
$$;

COMMENT ON FUNCTION recsys._bind_cancellations IS
'Internal: gives undated cancellations their order''s time and customer.';

CALL recsys._allow('{app}', 'EXECUTE', '{_bind_cancellations}');

CREATE OR REPLACE FUNCTION recsys._store_cancellations(
    rows recsys._ingest_row[], stored recsys._stored_line[], is_outdated boolean, OUT removed_count bigint
)
LANGUAGE plpgsql
AS $$
BEGIN
    WITH unsold AS MATERIALIZED (SELECT * FROM recsys._list_unsold_items(rows)),
    -- A failed payment may yet succeed, so only cancellations are stored.
    recorded AS (
        INSERT INTO recsys.cancelled_orders (order_id, source, item_id, placed_at, customer_id)
        SELECT order_id, source, cancelled.item_id, min(happened_at), min(customer_id)
        FROM (
            SELECT order_no, item_id FROM unsold WHERE status IN ('cancelled', 'voided')
            EXCEPT
            SELECT order_no, item_id FROM unnest(stored) WHERE row_id IS NULL
        ) AS cancelled
        INNER JOIN unnest(rows) USING (order_no)
        GROUP BY order_no, order_id, source, cancelled.item_id
    )
    DELETE FROM recsys.purchases WHERE ctid = ANY(ARRAY(
        SELECT row_id FROM unnest(stored) AS line INNER JOIN unsold USING (order_no)
        WHERE unsold.item_id IN ('', line.item_id) AND CASE status
            -- A connected source knows better than a file whether an order has been paid for.
            WHEN 'unpaid' THEN mirror_id IS NULL
            -- Every order is waiting at first, so an older file says nothing new.
            WHEN 'waiting' THEN mirror_id IS NULL AND NOT is_outdated
            ELSE TRUE
        END
    ));
    GET DIAGNOSTICS removed_count = ROW_COUNT;
END;
$$;

COMMENT ON FUNCTION recsys._store_cancellations IS
'Internal: records a file''s cancellations, and deletes what is unsold.';

CREATE OR REPLACE FUNCTION recsys._mark_unsold_rows(rows recsys._ingest_row[], stored recsys._stored_line[], mode text)
RETURNS SETOF recsys._ingest_row
LANGUAGE sql STABLE
AS $$
    WITH unsold AS (
        SELECT order_no, array_agg(item_id ORDER BY status) AS item_ids, array_agg(status ORDER BY status) AS statuses
        FROM (
            SELECT * FROM recsys._list_unsold_items(rows) WHERE mode = 'export'
            UNION ALL
            SELECT order_no, item_id, 'cancelled' FROM unnest(stored) WHERE row_id IS NULL
        ) AS any_reason
        GROUP BY order_no
    )
    SELECT customer_id, former_customer_id, order_id, coalesce(
        statuses[least(array_position(item_ids, ''), array_position(item_ids, item_id))],
        -- A guest's "returned" takes back a sale of its own order. Without one, it was sale and return at once.
        CASE WHEN status = 'returned' AND customer_id IS NULL AND (order_no, item_id) NOT IN (
            SELECT order_no, item_id FROM unnest(rows) WHERE quantity > 0
            UNION ALL
            SELECT order_no, item_id FROM unnest(stored) WHERE quantity > 0
        ) THEN 'cancelled' END,
        status
    ), order_no, %(ingest_payload)s
    FROM unnest(rows) LEFT JOIN unsold USING (order_no)
$$;

COMMENT ON FUNCTION recsys._mark_unsold_rows IS 'Internal: gives each of rows the status of its unsold order or item.';

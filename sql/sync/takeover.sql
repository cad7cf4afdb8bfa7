-- For the ingest step, after a source's rows have replaced the sales in stored, which other writers had stored.

-- A source's order always has its number as its id. So the returns of a replaced "7 ~2" move to "7", and another
-- guest's "7" gets a suffix, as if it had arrived second.
CREATE OR REPLACE FUNCTION recsys._claim_orders(
    rows recsys._ingest_row[], stored recsys._stored_line[], own_mirror_id integer
)
RETURNS void
LANGUAGE sql
AS $$
    WITH new_orders AS MATERIALIZED (
        SELECT * FROM (
            SELECT DISTINCT order_no, source, order_id, customer_id FROM unnest(rows) WHERE status IS NULL
        ) AS incoming
        WHERE NOT EXISTS (
            SELECT FROM recsys._find_stored_lines(incoming.source, incoming.order_id) AS line
            WHERE mirror_id = own_mirror_id AND line.customer_id IS NOT DISTINCT FROM incoming.customer_id
        )
    ),
    moves AS MATERIALIZED (
        SELECT new.source, old.order_id, old.customer_id, new.order_id AS new_id, new.customer_id AS new_customer_id
        FROM new_orders AS new INNER JOIN unnest(stored) AS old USING (order_no)
        WHERE row_id IS NOT NULL AND (old.order_id, old.customer_id) IS DISTINCT FROM (new.order_id, new.customer_id)
        UNION
        SELECT new.source, new.order_id, NULL, new.order_id || ' ~' || last_suffix + 1, NULL
        FROM new_orders AS new, LATERAL (
            SELECT max(recsys._get_order_suffix(order_id)) AS last_suffix
            FROM recsys._find_stored_lines(new.source, new.order_id)
            HAVING bool_or(order_id = new.order_id AND customer_id IS NULL AND quantity > 0)
        ) AS taken
        WHERE new.customer_id IS NULL
    ),
    moved_lines AS (
        UPDATE recsys.purchases AS line SET order_id = new_id, customer_id = new_customer_id FROM moves
        WHERE line.order_id = ANY(ARRAY(SELECT order_id FROM moves)) AND mirror_id IS DISTINCT FROM own_mirror_id
            AND (coalesce(line.source, ''), line.order_id) = (moves.source, moves.order_id)
            AND line.customer_id IS NOT DISTINCT FROM moves.customer_id
    ),
    moved_cancellations AS (
        UPDATE recsys.cancelled_orders AS line SET order_id = new_id, customer_id = new_customer_id FROM moves
        WHERE (line.source, line.order_id) = (moves.source, moves.order_id) AND item_id <> ''
            AND line.customer_id IS NOT DISTINCT FROM moves.customer_id
    ),
    moved_returns AS (
        UPDATE recsys._returns AS line SET order_id = new_id, customer_id = new_customer_id FROM moves
        WHERE (line.source, line.order_id) = (moves.source, moves.order_id)
            AND line.customer_id IS NOT DISTINCT FROM moves.customer_id
    )
    -- The source may already have taken a return off its line.
    INSERT INTO recsys._returns (customer_id, source, order_id, item_id, reporter, quantity)
    SELECT customer_id, source, order_id, item_id, 'source', sum(units)
    FROM new_orders INNER JOIN (
        SELECT order_no, item_id, quantity AS units FROM unnest(stored) WHERE quantity > 0
        UNION ALL
        SELECT order_no, item_id, -quantity FROM unnest(rows) WHERE quantity > 0 AND status IS NULL
    ) AS both_sides USING (order_no)
    GROUP BY customer_id, source, order_id, item_id
    HAVING sum(units) > 0 AND min(units) < 0
$$;

COMMENT ON FUNCTION recsys._claim_orders IS
'Internal: moves what other writers have stored for the new orders in rows to the source''s ids and customers.';

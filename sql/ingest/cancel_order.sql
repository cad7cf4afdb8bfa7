-- Without a customer, order_number must be the stored id. An empty customer is a guest.
CREATE OR REPLACE FUNCTION recsys._find_order_lines(order_number text, order_source text, customer text, item text)
RETURNS tid[]
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    buyer_id text := recsys._normalize_customer_id(coalesce(recsys._get_merge_target(customer), customer));
    line_ids tid[];
    order_count bigint;
BEGIN
    SELECT array_agg(row_id),
        count(DISTINCT (order_id, recsys._normalize_customer_id(customer_id))) + count(*) FILTER (WHERE is_new_receipt)
    INTO line_ids, order_count
    FROM (
        SELECT *, customer_id IS NULL AND quantity > 0 AND NOT recsys._is_same_time(happened_at, lag(happened_at) OVER (
            PARTITION BY order_id, customer_id, quantity > 0, item IS NULL OR item_id = item ORDER BY happened_at
        )) AS is_new_receipt
        FROM recsys._find_stored_lines(order_source, _find_order_lines.order_number)
    ) AS line
    WHERE row_id IS NOT NULL AND (item IS NULL OR item_id = item) AND CASE
        WHEN buyer_id <> '' THEN recsys._normalize_customer_id(customer_id) = buyer_id
        ELSE order_id = _find_order_lines.order_number AND (buyer_id IS NULL OR customer_id IS NULL)
    END;
    PERFORM recsys._require(order_count <= 1, format(
        '%s orders have the id %L, so nothing was changed. Pass customer_id, or an empty one for a guest.',
        order_count, order_number
    ));
    RETURN line_ids;
END;
$$;

COMMENT ON FUNCTION recsys._find_order_lines IS 'Internal: returns the lines of the one order that a caller means.';

CREATE OR REPLACE FUNCTION recsys._cancel_order(number text, order_source text, customer text)
RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
%(plan_for_lookups)s
AS $$
DECLARE
    line_ids tid[] := recsys._find_order_lines(number, order_source, customer, NULL);
    buyer_id text := recsys._normalize_customer_id(nullif(coalesce(recsys._get_merge_target(customer), customer), ''));
BEGIN
    PERFORM recsys._require(number <> '', 'order_id must not be NULL or empty.');
    PERFORM recsys._require(
        NOT EXISTS (
            SELECT FROM recsys.purchases INNER JOIN recsys.mirrors USING (mirror_id)
            WHERE purchases.ctid = ANY(line_ids)
        ),
        format('The order %L is synced from your own tables, so nothing was changed. Cancel it there.', number)
    );

    -- An order that has not arrived yet is cancelled too, unless this call is a repeat.
    WITH deleted AS (DELETE FROM recsys.purchases WHERE ctid = ANY(line_ids) RETURNING *)
    INSERT INTO recsys.cancelled_orders (order_id, source, item_id, placed_at, customer_id)
    SELECT coalesce(min(order_id), number), order_source, '', min(purchased_at), coalesce(min(customer_id), buyer_id)
    FROM deleted
    HAVING count(*) > 0 OR NOT EXISTS (
        SELECT FROM recsys._find_stored_lines(order_source, number)
        WHERE item_id = '' AND (buyer_id IS NULL OR recsys._normalize_customer_id(customer_id) = buyer_id)
    );
    PERFORM recsys._deduplicate_returns(ARRAY(SELECT order_id FROM recsys._find_stored_lines(order_source, number)));
    RETURN line_ids IS NOT NULL;
END;
$$;

COMMENT ON FUNCTION recsys._cancel_order IS 'Internal: does the work of cancel_order, with the owner''s rights.';

CREATE OR REPLACE FUNCTION recsys.cancel_order(
    order_id anycompatible, source text DEFAULT NULL, customer_id text DEFAULT NULL
)
RETURNS boolean
LANGUAGE sql
AS $$SELECT recsys._cancel_order($1::pg_catalog.text, coalesce($2, ''), $3)$$;

COMMENT ON FUNCTION recsys.cancel_order IS
'Removes the lines of order_id in source for good, and returns whether there were any. It fails for a synced order. '
'customer_id is needed only if several customers have an order with this id.';

CALL recsys._allow('{app}', 'EXECUTE', '{cancel_order, _cancel_order}');

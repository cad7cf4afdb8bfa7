CREATE OR REPLACE FUNCTION recsys._find_returned_sale(refund recsys.purchases)
RETURNS TABLE (customer_id text, purchased_at timestamptz, quantity numeric, amount numeric, currency text)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
AS $$
    SELECT customer_id, purchased_at, sum(quantity), sum(amount), currency
    FROM (
        SELECT *, 1 AS priority FROM recsys.purchases
        WHERE order_id = refund.order_id AND (item_id, source) IS NOT DISTINCT FROM (refund.item_id, refund.source)
        UNION ALL
        SELECT *, 2 FROM recsys.purchases
        WHERE (customer_id, item_id) = (refund.customer_id, refund.item_id)
            AND (purchased_at > refund.purchased_at) IS NOT TRUE
    ) AS sale
    WHERE quantity > 0
    GROUP BY priority, customer_id, order_id, purchased_at, currency
    ORDER BY priority, (currency <> refund.currency) IS TRUE, sum(quantity) < -refund.quantity,
        purchased_at DESC NULLS LAST
    LIMIT 1
$$;

COMMENT ON FUNCTION recsys._find_returned_sale IS
'Internal: finds the sale that refund reverses: one in its order, or else the latest earlier one with enough units.';

-- A return gets the sold_at and currency of its sale, so that both fall in the same total.
CREATE OR REPLACE VIEW recsys._net_sale_lines AS
SELECT
    recsys._normalize_customer_id(customer_id) AS customer_id, item_id, sold_at, units, amount, currency,
    -- The latest possible time of the sale: the end of the day, if sold_at is only a date.
    CASE
        WHEN sold_at::time = '00:00' OR date_bin('24 hours', sold_at, 'epoch') = sold_at
            THEN sold_at + interval '23:59:59'
        ELSE sold_at
    END AS sold_until
FROM (
    SELECT customer_id, item_id, purchased_at AS sold_at, quantity AS units, amount, currency FROM recsys.purchases
    WHERE quantity > 0
    UNION ALL
    SELECT
        sale.customer_id COLLATE "C" AS customer_id,  -- noqa: RF02
        refund.item_id, sale.purchased_at, greatest(refund.quantity, -sale.quantity) AS units,
        -least(abs(CASE
            WHEN refund.amount IS NULL OR refund.currency <> sale.currency
                THEN sale.amount * refund.quantity / sale.quantity
            ELSE refund.amount
        END), abs(sale.amount)) AS amount,
        sale.currency
    FROM recsys.purchases AS refund
    CROSS JOIN LATERAL recsys._find_returned_sale(refund) AS sale
    WHERE refund.quantity < 0 OR (refund.quantity = 0 AND refund.amount < 0)
) AS line
WHERE customer_id IS NOT NULL AND item_id NOT IN (SELECT charge.item_id FROM recsys._charges AS charge);

COMMENT ON VIEW recsys._net_sale_lines IS
'Internal: known customers'' purchases, returns and refunds, without charges.';

CALL recsys._allow('{analyst, app}', 'SELECT', '{_net_sale_lines}');

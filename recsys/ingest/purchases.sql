-- Completes and validates the staged order lines.

-- name: fill_missing_fields
-- Some exports give the time and customer only on an order's first row, so this fills them forward.
-- A fill group is a row with a value and the rows without one below it. A block is an order's adjacent rows.
WITH incomplete_orders AS (
    SELECT source, order_id
    FROM pg_temp.order_totals
    WHERE
        order_id IN (
            SELECT totals.order_id FROM pg_temp.order_totals AS totals
            WHERE totals.customer_id IS NULL OR totals.dated_line_count < totals.line_count
        )
    GROUP BY source, order_id
    HAVING count(customer_id) NOT IN (0, count(*)) OR sum(dated_line_count) NOT IN (0, sum(line_count))
),

lines AS (
    SELECT
        staged.ctid AS line_id, source, order_id, staged.position, staged.customer_id, staged.former_customer_id,
        staged.happened_at,
        staged.happened_at::time = '00:00' AS is_date_only,
        staged.position - row_number() OVER (PARTITION BY source, order_id ORDER BY staged.position) AS block,
        greatest(
            count(staged.happened_at) OVER (PARTITION BY source, order_id ORDER BY staged.position), 1
        ) AS fill_group
    FROM pg_temp.staged
    INNER JOIN incomplete_orders USING (source, order_id)  -- noqa: AL04
    WHERE EXISTS (SELECT FROM incomplete_orders)
),

filled_times AS (
    SELECT
        line_id, source, order_id, position, customer_id, former_customer_id, is_date_only, block,
        CASE
            WHEN customer_id <> first_value(customer_id) OVER same_group THEN happened_at
            ELSE first_value(happened_at) OVER same_group
        END AS happened_at
    FROM lines
    WINDOW same_group AS (PARTITION BY source, order_id, fill_group ORDER BY happened_at)
),

customer_groups AS (
    SELECT *, greatest(count(coalesce(customer_id, former_customer_id)) OVER same_day, 1) AS fill_group
    FROM filled_times
    WINDOW same_day AS (PARTITION BY source, order_id, happened_at::date ORDER BY position)
),

completed AS (
    SELECT
        line_id, happened_at,
        CASE
            WHEN abs(date_part('epoch', happened_at - first_value(happened_at) OVER same_group)) > 120 THEN customer_id
            -- Without a time of day, rows with other orders between them may be different orders.
            WHEN is_date_only AND block <> first_value(block) OVER same_group THEN customer_id
            ELSE first_value(customer_id) OVER same_group
        END AS customer_id
    FROM customer_groups
    WINDOW same_group AS (
        PARTITION BY source, order_id, happened_at::date, fill_group ORDER BY customer_id, former_customer_id
    )
)

UPDATE pg_temp.staged SET customer_id = completed.customer_id, happened_at = completed.happened_at
FROM completed
WHERE
    EXISTS (SELECT FROM incomplete_orders) AND staged.ctid = completed.line_id
    AND (staged.customer_id, staged.happened_at) IS DISTINCT FROM (completed.customer_id, completed.happened_at);

-- name: assign_phone_ids
UPDATE pg_temp.staged SET customer_id = recsys._make_phone_id(secret.salt, staged.phone)
FROM recsys._erasure_salt AS secret
WHERE staged.customer_id IS NULL AND staged.phone IS NOT NULL;

-- name: add_return_lines
INSERT INTO
    pg_temp.staged (position, happened_at, item_id, customer_id, order_id, source, quantity, amount, currency, outcome)
SELECT
    -position AS position, happened_at, item_id, customer_id, order_id, source, -refunded_quantity AS quantity,
    -round(amount * refunded_quantity / quantity, 2) AS amount, currency, outcome
FROM pg_temp.staged
WHERE refunded_quantity > 0 AND coalesce(outcome, 'sold') = 'sold';

-- name: find_shared_accounts
WITH shares AS (SELECT *, order_count / sum(order_count) OVER () AS share FROM pg_temp.customer_totals)

SELECT account.customer_id, account.share
FROM shares AS account
WHERE
    ((account.share >= 0.2 AND account.order_count >= 50) OR (account.share >= 0.05 AND account.order_count >= 500))
    AND recsys._normalize_customer_id(account.customer_id) NOT IN (
        SELECT recsys._normalize_customer_id(unnest(%(confirmed_ids)s::text[]))
    )
    AND account.customer_id IS NOT NULL
    -- Compares with the median, because a wholesaler may have only a few customers, each with a large share.
    AND account.order_count >= 10 * (
        SELECT coalesce(percentile_disc(0.5) WITHIN GROUP (ORDER BY other.order_count), 1)
        FROM pg_temp.customer_totals AS other
        WHERE
            other.customer_id <> account.customer_id
            AND (other.order_count < 50 OR (SELECT count(*) FROM pg_temp.customer_totals) > 2)
    )
ORDER BY account.share DESC, account.customer_id ASC;

-- One return may be reported by a connected source, by a file or a batch, and by record_return. _returns holds every
-- report, and purchases has a negative line only for the units that an earlier kind of reporter has not covered.

CREATE OR REPLACE FUNCTION recsys._sum_sales(order_ids text[])
RETURNS TABLE (
    source text, order_id text, item_id text, buyer_id text, sold_units numeric, source_returns numeric,
    is_synced boolean, sold_at timestamptz
)
LANGUAGE sql STABLE
AS $$
    SELECT
        coalesce(source, ''), order_id, item_id, coalesce(recsys._normalize_customer_id(customer_id), '') COLLATE "C",
        -- Beside a source's lines, any other is a copy that the next sync deletes.
        coalesce(
            sum(quantity) FILTER (WHERE quantity > 0 AND mirror_id IS NOT NULL),
            sum(quantity) FILTER (WHERE quantity > 0)
        ),
        coalesce(-sum(quantity) FILTER (WHERE quantity < 0 AND mirror_id IS NOT NULL), 0), count(mirror_id) > 0,
        min(purchased_at)
    FROM recsys.purchases
    WHERE order_id = ANY(order_ids)
    GROUP BY 1, 2, 3, 4
    HAVING bool_or(quantity > 0)
$$;

COMMENT ON FUNCTION recsys._sum_sales IS 'Internal: returns the units sold of each item in order_ids, by customer.';

CREATE OR REPLACE VIEW recsys._reported_returns AS
SELECT *, coalesce(recsys._normalize_customer_id(customer_id), '') COLLATE "C" AS buyer_id FROM recsys._returns;

COMMENT ON VIEW recsys._reported_returns IS 'Internal: _returns, with the key that joins it to _sum_sales.';

CREATE OR REPLACE FUNCTION recsys._deduplicate_returns(order_ids text[])
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
%(plan_for_batches)s
AS $$
BEGIN
    -- An order that has only one reporter needs no entry.
    order_ids := ARRAY(
        SELECT order_id FROM recsys._returns WHERE order_id = ANY(order_ids)
        UNION
        SELECT order_id FROM recsys.purchases WHERE order_id = ANY(order_ids) AND EXISTS (SELECT FROM recsys.mirrors)
        GROUP BY order_id
        HAVING count(mirror_id) > 0 AND bool_or(quantity < 0 AND mirror_id IS NULL)
    );
    IF order_ids = '{}' THEN
        RETURN;
    END IF;

    -- Negative lines that no report accounts for are a file's or a batch's.
    INSERT INTO recsys._returns (
        customer_id, source, order_id, item_id, reporter, returned_at, quantity, amount, currency
    )
    SELECT min(customer_id), source, order_id, item_id, 'export', returned_at, sum(quantity), sum(amount), min(currency)
    FROM (
        SELECT customer_id, coalesce(source, ''), order_id, item_id, purchased_at, -quantity, -amount, currency,
            coalesce(recsys._normalize_customer_id(customer_id), '') COLLATE "C"
        FROM recsys.purchases WHERE order_id = ANY(order_ids) AND quantity < 0 AND mirror_id IS NULL
        UNION ALL
        SELECT customer_id, source, order_id, item_id, returned_at, -quantity, -amount, currency, buyer_id
        FROM recsys._reported_returns WHERE order_id = ANY(order_ids) AND reporter <> 'source'
    ) AS both_sides (customer_id, source, order_id, item_id, returned_at, quantity, amount, currency, buyer_id)
    INNER JOIN recsys._sum_sales(order_ids) USING (source, order_id, item_id, buyer_id)
    GROUP BY source, order_id, item_id, buyer_id, returned_at
    HAVING sum(quantity) > 0;

    WITH reports AS MATERIALIZED (
        SELECT report.*, sold_units, least(quantity, sum(quantity) OVER by_reporter - greatest(
            source_returns + coalesce(sum(quantity) FILTER (WHERE reporter = 'source') OVER by_item, 0),
            CASE reporter WHEN 'app' THEN sum(quantity) FILTER (WHERE reporter = 'export') OVER by_item END
        )) AS uncovered_units
        FROM recsys._reported_returns AS report
        LEFT JOIN recsys._sum_sales(order_ids) USING (source, order_id, item_id, buyer_id)
        WHERE order_id = ANY(order_ids)
        WINDOW by_item AS (PARTITION BY source, order_id, item_id, buyer_id),
            by_reporter AS (PARTITION BY source, order_id, item_id, buyer_id, reporter ORDER BY return_id)
    ),
    -- A return goes with its sale.
    orphans AS (
        DELETE FROM recsys._returns WHERE return_id = ANY(ARRAY(SELECT return_id FROM reports WHERE sold_units IS NULL))
    ),
    differences AS MATERIALIZED (
        SELECT customer_id, source, order_id, item_id, returned_at, array_agg(row_id) AS row_ids,
            sum(units) AS units, sum(amount) AS amount, min(currency) AS currency
        FROM (
            SELECT customer_id, source, order_id, item_id, returned_at, uncovered_units AS units,
                trim_scale(round(amount * uncovered_units / quantity, 6)) AS amount, currency, 0 AS stored_units,
                NULL::tid AS row_id
            FROM reports WHERE reporter <> 'source' AND uncovered_units > 0 AND sold_units > 0
            UNION ALL
            SELECT customer_id, coalesce(source, ''), order_id, item_id, purchased_at, 0, NULL, NULL, -quantity, ctid
            FROM recsys.purchases
            WHERE order_id = ANY(order_ids) AND quantity < 0 AND mirror_id IS NULL AND (
                (coalesce(source, ''), order_id, item_id, coalesce(purchased_at, '-infinity'))
                IN (SELECT source, order_id, item_id, coalesce(returned_at, '-infinity') FROM reports)
            ) IS TRUE
        ) AS both_sides
        GROUP BY customer_id, source, order_id, item_id, returned_at
        HAVING sum(units) <> sum(stored_units)
    ),
    replaced AS (DELETE FROM recsys.purchases WHERE ctid = ANY(ARRAY(SELECT unnest(row_ids) FROM differences)))
    INSERT INTO recsys.purchases (customer_id, item_id, order_id, quantity, purchased_at, source, amount, currency)
    SELECT customer_id, item_id, order_id, -units, returned_at, nullif(source, ''), -amount, currency
    FROM differences WHERE units > 0;
END;
$$;

COMMENT ON FUNCTION recsys._deduplicate_returns IS
'Internal: makes the negative lines of order_ids agree with _returns.';

CREATE OR REPLACE FUNCTION recsys._record_return(
    number text, item text, units numeric, order_source text, moment timestamptz, customer text
)
RETURNS numeric
LANGUAGE plpgsql SECURITY DEFINER
%(plan_for_lookups)s
AS $$
DECLARE
    line_ids tid[];
    sale record;
    kept_units numeric;
BEGIN
    PERFORM recsys._require(units IS NULL OR units > 0, format('quantity must be above 0, got %s.', units));
    PERFORM pg_advisory_xact_lock(recsys._get_lock_key('return ' || number));
    line_ids := recsys._find_order_lines(number, order_source, customer, item);

    SELECT
        min(customer_id) AS customer_id, min(order_id) AS order_id, min(currency) AS currency,
        max(purchased_at) AS latest_at, sum(quantity) AS kept_units, sum(quantity) FILTER (WHERE quantity > 0) AS units,
        sum(amount) FILTER (WHERE quantity > 0) / sum(quantity) FILTER (WHERE quantity > 0) AS price
    INTO sale
    FROM recsys.purchases WHERE ctid = ANY(line_ids);

    -- The limit is what was bought, with the units that a source has since taken off, less what was recorded before.
    SELECT least(units, sale.units + coalesce(sum(CASE reporter WHEN 'source' THEN quantity ELSE -quantity END), 0))
    INTO units
    FROM recsys._returns
    WHERE (order_id, source, item_id) = (sale.order_id, order_source, item) AND reporter <> 'export'
        AND customer_id IS NOT DISTINCT FROM sale.customer_id;
    IF sale.units IS NULL OR units <= 0 THEN
        RETURN 0;
    END IF;

    INSERT INTO recsys._returns (
        customer_id, source, order_id, item_id, reporter, returned_at, quantity, amount, currency
    )
    VALUES (
        sale.customer_id, order_source, sale.order_id, item, 'app', greatest(coalesce(moment, now()), sale.latest_at),
        units, units * sale.price, sale.currency
    );
    PERFORM recsys._deduplicate_returns(ARRAY[sale.order_id]), recsys._queue_merge_check(ARRAY[sale.customer_id]);

    line_ids := recsys._find_order_lines(number, order_source, customer, item);
    SELECT sum(quantity) INTO kept_units FROM recsys.purchases WHERE ctid = ANY(line_ids);
    RETURN sale.kept_units - kept_units;
END;
$$;

COMMENT ON FUNCTION recsys._record_return IS 'Internal: does the work of record_return, with the owner''s rights.';

CREATE OR REPLACE FUNCTION recsys.record_return(
    order_id anycompatible, item_id text, quantity numeric DEFAULT NULL, source text DEFAULT NULL,
    returned_at timestamptz DEFAULT NULL, batch_id text DEFAULT NULL, customer_id text DEFAULT NULL
)
RETURNS numeric
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT recsys._store_batch_result('returns', batch_id, CASE
        WHEN recsys._is_new_batch('returns', batch_id, jsonb_build_array(
            order_id::text, item_id, quantity, source, date_part('epoch', returned_at), customer_id
        )) THEN to_jsonb(
            recsys._record_return(order_id::text, item_id, quantity, coalesce(source, ''), returned_at, customer_id)
        )
    END)::numeric
$$;

COMMENT ON FUNCTION recsys.record_return(anycompatible, text, numeric, text, timestamptz, text, text) IS
'Takes back quantity units of item_id in order_id, or all that are kept, and returns how many. A call that repeats '
'a batch_id changes nothing. customer_id is needed only if several customers have an order with this id.';

CALL recsys._allow('{app}', 'EXECUTE', '{record_return, _record_return, _deduplicate_returns}');

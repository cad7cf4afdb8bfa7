-- What an app calls to add purchases, ratings and events. A row without a time is happening now.

CREATE OR REPLACE FUNCTION recsys._add_rows(kind text, rows jsonb)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    typed_rows recsys._ingest_row[] := ARRAY(
        SELECT recsys._make_ingest_row(
            row_no, item_id, customer_id, coalesce(purchased_at, rated_at, occurred_at, now()),
            coalesce(purchased_at, rated_at, occurred_at) IS NULL, order_id, source, quantity, amount, currency, rating,
            event_kind
        )
        FROM ROWS FROM (jsonb_to_recordset(rows) AS (
            customer_id text, item_id text, order_id text, quantity numeric, purchased_at timestamptz, source text,
            amount numeric, currency text, rating double precision, rated_at timestamptz, kind text,
            occurred_at timestamptz
        )) WITH ORDINALITY AS given (
            customer_id, item_id, order_id, quantity, purchased_at, source, amount, currency, rating, rated_at,
            event_kind, occurred_at, row_no
        )
    );
BEGIN
    PERFORM recsys._ingest_rows(kind, typed_rows, '(append,,,,,)');
END;
$$;

COMMENT ON FUNCTION recsys._add_rows IS 'Internal: ingests rows, a JSON array, into the table kind.';

CREATE OR REPLACE FUNCTION recsys._add_row(kind text, batch_id text, line recsys._ingest_row)
RETURNS boolean
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT recsys._is_new_batch(
        kind, batch_id, to_jsonb(line) || jsonb_build_object('happened_at', date_part('epoch', line.happened_at))
    ) THEN
        RETURN FALSE;
    END IF;
    line.is_live := line.happened_at IS NULL;
    line.happened_at := coalesce(line.happened_at, now());
    RETURN (recsys._ingest_rows(kind, ARRAY[line], '(append,,,,,)')).stored_count > 0;
END;
$$;

COMMENT ON FUNCTION recsys._add_row IS 'Internal: ingests one row, and returns whether it was stored.';

CREATE OR REPLACE FUNCTION recsys.record_purchase(
    customer_id text, item_id text, order_id text DEFAULT NULL, quantity numeric DEFAULT 1,
    purchased_at timestamptz DEFAULT NULL, source text DEFAULT NULL, amount numeric DEFAULT NULL,
    currency text DEFAULT NULL, batch_id text DEFAULT NULL
)
RETURNS boolean
LANGUAGE sql
RETURN recsys._add_row('purchases', batch_id, recsys._make_ingest_row(
    1, item_id, customer_id, purchased_at, FALSE, order_id, source, quantity, amount, currency
));

COMMENT ON FUNCTION recsys.record_purchase IS
'Stores one order line. False if it is a duplicate, repeats a batch_id, or is of a cancelled or erased order.';

CREATE OR REPLACE FUNCTION recsys.rate(
    customer_id text, item_id text, rating double precision, rated_at timestamptz DEFAULT NULL,
    batch_id text DEFAULT NULL
)
RETURNS boolean
LANGUAGE sql
RETURN recsys._add_row(
    'ratings', batch_id, recsys._make_ingest_row(1, item_id, customer_id, rated_at, rating => rating)
);

COMMENT ON FUNCTION recsys.rate IS
'Stores customer_id''s rating of item_id. False if it is a duplicate, repeats a batch_id, or predates an erasure.';

CREATE OR REPLACE FUNCTION recsys.record_event(
    customer_id text, item_id text, kind text, occurred_at timestamptz DEFAULT NULL, batch_id text DEFAULT NULL
)
RETURNS boolean
LANGUAGE sql
RETURN recsys._add_row(
    'events', batch_id, recsys._make_ingest_row(1, item_id, customer_id, occurred_at, event_kind => kind)
);

COMMENT ON FUNCTION recsys.record_event IS
'Stores an event of this kind. False if it is a duplicate, repeats a batch_id, or predates an erasure.';

CALL recsys._allow('{app}', 'EXECUTE', '{record_purchase, rate, record_event}');

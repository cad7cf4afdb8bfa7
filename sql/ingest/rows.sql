-- The staging shape, and the comparison of times that every step uses.

CREATE OR REPLACE FUNCTION recsys._make_ingest_row(
    row_no bigint, item_id text, customer_id text DEFAULT NULL, happened_at timestamptz DEFAULT NULL,
    is_live boolean DEFAULT FALSE, order_id text DEFAULT NULL, source text DEFAULT NULL, quantity numeric DEFAULT NULL,
    amount numeric DEFAULT NULL, currency text DEFAULT NULL, rating double precision DEFAULT NULL,
    event_kind text DEFAULT NULL, status text DEFAULT NULL, former_customer_id text DEFAULT NULL,
    parent_item_id text DEFAULT NULL, fields jsonb DEFAULT NULL
)
RETURNS recsys._ingest_row
LANGUAGE sql IMMUTABLE PARALLEL SAFE
AS $$
    SELECT ROW(
        customer_id, former_customer_id, order_id, status, NULL, row_no, item_id, coalesce(source, ''), happened_at,
        is_live, coalesce(quantity, 1), amount, upper(currency COLLATE "C"), rating, event_kind, parent_item_id, fields
    )::recsys._ingest_row
$$;

COMMENT ON FUNCTION recsys._make_ingest_row IS 'Internal: builds an _ingest_row from named fields.';

CREATE OR REPLACE FUNCTION recsys._is_storable(status text)
RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN status IS NULL OR status IN ('sold', 'returned');

COMMENT ON FUNCTION recsys._is_storable IS 'Internal: whether an incoming row with this status is stored.';

CREATE OR REPLACE FUNCTION recsys._is_bare_date(moment timestamptz)
RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN moment::time = '00:00' OR timezone('UTC', moment)::time = '00:00';

COMMENT ON FUNCTION recsys._is_bare_date IS 'Internal: whether moment is midnight, in the session''s zone or in UTC.';

CREATE OR REPLACE FUNCTION recsys._is_same_time(one timestamptz, other timestamptz)
RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN one IS NULL OR other IS NULL OR abs(date_part('epoch', one - other)) <= 600
OR (recsys._is_bare_date(least(one, other)) AND abs(date_part('epoch', one - other)) < 86400);

COMMENT ON FUNCTION recsys._is_same_time IS
'Internal: whether two times are within ten minutes. A bare date matches its whole day, and NULL any time.';

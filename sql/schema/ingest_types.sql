-- noqa: disable=LT01
-- The first five fields are those that the ingest step changes. The fragment ingest_payload lists the others.
CREATE TYPE recsys._ingest_row AS (
    customer_id text COLLATE "C",
    -- What an earlier write may have stored as this row's customer, with '' for a guest.
    former_customer_id text COLLATE "C",
    order_id text COLLATE "C",
    -- A row is stored if this is NULL, sold or returned. A file may also say cancelled, voided, unpaid or waiting,
    -- and a sync rejected or deleted. The ingest step sets erased and cancelled.
    status text,
    -- The same for all rows of one order, once orders are identified.
    order_no bigint,
    row_no bigint,
    item_id text COLLATE "C",
    source text COLLATE "C",
    happened_at timestamptz,
    -- The writer gave no time, so the row is happening now and repeats no stored row.
    is_live boolean,
    quantity numeric,
    amount numeric,
    currency text,
    rating double precision,
    event_kind text,
    -- What an earlier write may have stored as this row's item.
    parent_item_id text COLLATE "C",
    -- An item's columns, or why a sync rejects the row.
    fields jsonb
);

COMMENT ON TYPE recsys._ingest_row IS 'Internal: an incoming purchase, rating, event or item, from any writer.';

CREATE TYPE recsys._ingest_options AS (
    -- append adds rows, export is a file's account of whole orders, and mirror is a connected source's.
    mode text,
    mirror_id integer,
    -- No rows were stored when this write began, so none needs looking up.
    is_first boolean,
    -- The file is older than some stored purchases.
    is_outdated boolean,
    -- The file has a column that an earlier load left out.
    adds_quantity boolean,
    adds_time boolean
);

COMMENT ON TYPE recsys._ingest_options IS 'Internal: how the ingest step treats the rows that are already stored.';

CREATE TYPE recsys._stored_line AS (
    order_no bigint,
    -- NULL for a row of cancelled_orders.
    row_id tid,
    source text COLLATE "C",
    order_number text COLLATE "C",
    order_id text COLLATE "C",
    customer_id text COLLATE "C",
    buyer_tag smallint,
    item_id text COLLATE "C",
    happened_at timestamptz,
    quantity numeric,
    amount numeric,
    currency text,
    mirror_id integer
);

COMMENT ON TYPE recsys._stored_line IS 'Internal: a purchase or a cancellation with the number of an incoming order.';

CREATE TYPE recsys._order_summary AS (
    summary_no bigint,
    source text COLLATE "C",
    order_number text COLLATE "C",
    order_id text COLLATE "C",
    customer_id text COLLATE "C",
    former_customer_id text COLLATE "C",
    buyer_tag smallint,
    times timestamptz[],
    item_ids text[] COLLATE "C",
    parent_item_ids text[] COLLATE "C",
    is_cancelled boolean
);

COMMENT ON TYPE recsys._order_summary IS 'Internal: an incoming order, or one day of a stored one, for matching.';

CREATE TYPE recsys._sync_report AS (
    read_at timestamptz,
    xid xid8,
    oldest_xid xid8,
    -- The latest updated_at that was read.
    newest timestamptz,
    -- NULL unless all rows were compared.
    compared_rows bigint,
    stored_key_count bigint,
    deleted_key_count bigint,
    added bigint,
    removed bigint
);

COMMENT ON TYPE recsys._sync_report IS 'Internal: what the sync of one source has read and written.';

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

CREATE TABLE recsys._returns (
    customer_id text COLLATE "C",
    source text COLLATE "C" NOT NULL,
    order_id text COLLATE "C" NOT NULL,
    item_id text COLLATE "C" NOT NULL,
    -- source: units that a connected source took off a line. export: a negative line. app: record_return.
    reporter text NOT NULL,
    returned_at timestamptz,
    quantity numeric NOT NULL,
    amount numeric,
    currency text,
    return_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY
);

CREATE INDEX returns_by_order ON recsys._returns (order_id);
CREATE INDEX returns_by_customer ON recsys._returns (customer_id);

COMMENT ON TABLE recsys._returns IS 'Internal: returns as each writer reported them, so that each counts once.';

CREATE UNLOGGED TABLE recsys._commit_checks (customer_ids text[] NOT NULL);
ALTER TABLE recsys._commit_checks ALTER customer_ids SET STORAGE EXTERNAL;

COMMENT ON TABLE recsys._commit_checks IS 'Internal: always empty. An insert schedules a check for merges at commit.';

CREATE TABLE recsys._disconnected_mirrors (mirror_id integer PRIMARY KEY, kind text NOT NULL, query text NOT NULL);

COMMENT ON TABLE recsys._disconnected_mirrors IS 'Internal: lets a source that is connected again take over its rows.';

CREATE TABLE recsys.sync_rejects (
    kind text NOT NULL,
    customer_id text COLLATE "C",
    order_id text COLLATE "C",
    item_id text COLLATE "C",
    happened_at timestamptz,
    reason text NOT NULL
);

ALTER TABLE recsys.sync_rejects REPLICA IDENTITY FULL;

-- A rejected id may be too long for a B-tree.
CREATE INDEX sync_rejects_by_customer ON recsys.sync_rejects USING hash (customer_id);

COMMENT ON TABLE recsys.sync_rejects IS
'The rows that the sync skips. Each stays until the source corrects or drops it.';
COMMENT ON COLUMN recsys.sync_rejects.kind IS 'The source: purchases, items or ratings.';
COMMENT ON COLUMN recsys.sync_rejects.customer_id IS 'The row''s customer, if any.';
COMMENT ON COLUMN recsys.sync_rejects.order_id IS 'The row''s order, if any.';
COMMENT ON COLUMN recsys.sync_rejects.item_id IS 'The row''s item.';
COMMENT ON COLUMN recsys.sync_rejects.happened_at IS 'The time of a purchase.';
COMMENT ON COLUMN recsys.sync_rejects.reason IS 'The invalid column, and its value.';

CREATE FUNCTION recsys._check_merges() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';

CREATE CONSTRAINT TRIGGER check_merges AFTER INSERT ON recsys._commit_checks DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION recsys._check_merges();

ALTER TABLE recsys.mirrors ADD rejected bigint;
COMMENT ON COLUMN recsys.mirrors.rejected IS 'How many invalid rows the last sync left in sync_rejects.';

ALTER TABLE recsys._batches ADD result jsonb;
ALTER TABLE recsys._erasures ADD times timestamptz[];

-- Two customers may each cancel an order with the same number.
ALTER TABLE recsys.cancelled_orders DROP CONSTRAINT cancelled_orders_pkey, ADD customer_id text COLLATE "C";
ALTER TABLE recsys.cancelled_orders REPLICA IDENTITY FULL;

CREATE INDEX cancelled_orders_by_order ON recsys.cancelled_orders (order_id);
CREATE INDEX cancelled_orders_by_customer ON recsys.cancelled_orders (customer_id);

COMMENT ON COLUMN recsys.cancelled_orders.buyer_tag IS 'Version 0.2.0 stored this hash in place of customer_id.';
COMMENT ON COLUMN recsys.cancelled_orders.customer_id IS 'Whose order it was, or NULL for a guest.';

UPDATE recsys._objects SET state = 'retired'
WHERE kind = 'table' AND name IN ('_staged_reads', '_staged_lines', '_staged_catalogue');

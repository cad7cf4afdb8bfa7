-- A source is stored as query text, so that no dependency blocks a migration of the user's tables.
CREATE TABLE recsys.mirrors (
    mirror_id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind text NOT NULL UNIQUE CHECK (kind IN ('purchases', 'items', 'ratings')),
    query text NOT NULL,
    columns text[] NOT NULL,
    search_path text NOT NULL,
    time_zone text NOT NULL,
    synced_at timestamptz,
    added bigint,
    removed bigint,
    compared_at timestamptz,
    compared_rows bigint,
    read_after timestamptz,
    next_read_after timestamptz,
    next_xid xid8,
    error text,
    error_code text,
    rejected bigint
);

COMMENT ON TABLE recsys.mirrors IS 'The shop''s own tables that recsys.sync() copies. Change it with recsys.connect().';
COMMENT ON COLUMN recsys.mirrors.mirror_id IS 'Marks the rows that it has copied.';
COMMENT ON COLUMN recsys.mirrors.kind IS 'Our table: purchases, items or ratings.';
COMMENT ON COLUMN recsys.mirrors.query IS 'What reads the shop''s rows.';
COMMENT ON COLUMN recsys.mirrors.columns IS 'Those of the query''s columns that are used.';
COMMENT ON COLUMN recsys.mirrors.search_path IS 'Where the query''s tables are, as when it was connected.';
COMMENT ON COLUMN recsys.mirrors.time_zone IS 'The zone of times that name none, as when it was connected.';
COMMENT ON COLUMN recsys.mirrors.synced_at IS 'When the last good sync read the shop.';
COMMENT ON COLUMN recsys.mirrors.added IS 'Rows that it added. A changed item counts here.';
COMMENT ON COLUMN recsys.mirrors.removed IS 'Rows that it removed. A changed line is removed and added.';
COMMENT ON COLUMN recsys.mirrors.compared_at IS 'When a sync last compared everything.';
COMMENT ON COLUMN recsys.mirrors.compared_rows IS 'The rows that the shop had then.';
COMMENT ON COLUMN recsys.mirrors.read_after IS 'The next sync reads the rows with a later updated_at.';
COMMENT ON COLUMN recsys.mirrors.next_read_after IS 'Its next value, once every transaction before next_xid has ended.';
COMMENT ON COLUMN recsys.mirrors.next_xid IS 'The transaction that chose next_read_after.';
COMMENT ON COLUMN recsys.mirrors.error IS 'Why the latest sync failed, if it did.';
COMMENT ON COLUMN recsys.mirrors.error_code IS 'The SQLSTATE of that failure.';
COMMENT ON COLUMN recsys.mirrors.rejected IS 'How many invalid rows the last sync left in sync_rejects.';

CREATE TABLE recsys._mirrored_items (item_id text COLLATE "C" PRIMARY KEY);

COMMENT ON TABLE recsys._mirrored_items IS 'Internal: the items that a sync has brought, and so may delete.';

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

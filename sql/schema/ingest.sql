CREATE TABLE recsys.cancelled_orders (
    order_id text COLLATE "C" NOT NULL,
    source text COLLATE "C" NOT NULL,
    item_id text COLLATE "C" NOT NULL,
    placed_at timestamptz,
    buyer_tag smallint,
    customer_id text COLLATE "C"
);

ALTER TABLE recsys.cancelled_orders REPLICA IDENTITY FULL;

CREATE INDEX cancelled_orders_by_order ON recsys.cancelled_orders (order_id);
CREATE INDEX cancelled_orders_by_customer ON recsys.cancelled_orders (customer_id);

COMMENT ON TABLE recsys.cancelled_orders IS
'Orders that an export showed as cancelled or refunded, so that an older export can''t bring them back.';
COMMENT ON COLUMN recsys.cancelled_orders.order_id IS 'The order.';
COMMENT ON COLUMN recsys.cancelled_orders.source IS 'Its source, or the empty string for none.';
COMMENT ON COLUMN recsys.cancelled_orders.item_id IS 'The cancelled item, or the empty string for the whole order.';
COMMENT ON COLUMN recsys.cancelled_orders.placed_at IS 'When it was placed, since a number may be given out again.';
COMMENT ON COLUMN recsys.cancelled_orders.buyer_tag IS 'Version 0.2.0 stored this hash in place of customer_id.';
COMMENT ON COLUMN recsys.cancelled_orders.customer_id IS 'Whose order it was, or NULL for a guest.';

CREATE TABLE recsys._described_items (
    item_id text COLLATE "C" PRIMARY KEY,
    seen_at timestamptz NOT NULL,
    price_sales integer NOT NULL DEFAULT 0
);

COMMENT ON TABLE recsys._described_items IS
'Internal: the items that only order files have described. A later order may rename these, and no others.';
COMMENT ON COLUMN recsys._described_items.price_sales IS 'By how many sales its price leads the others, up to 10.';

CREATE TABLE recsys._item_changes (
    change_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item_id text COLLATE "C" NOT NULL,
    fields jsonb NOT NULL,
    seen_at timestamptz,
    price_sales integer
);

COMMENT ON TABLE recsys._item_changes IS 'Internal: what loads have yet to write to items.';
COMMENT ON COLUMN recsys._item_changes.seen_at IS 'The sale that it is taken from, or NULL if it is from a catalogue.';

CREATE TABLE recsys._batches (
    kind text NOT NULL,
    batch_id text COLLATE "C" NOT NULL CHECK (octet_length(batch_id) BETWEEN 1 AND 500),
    digest bytea NOT NULL,
    received_at timestamptz NOT NULL DEFAULT now(),
    result jsonb,
    PRIMARY KEY (kind, batch_id)
);

CREATE INDEX _batches_by_age ON recsys._batches (received_at);

COMMENT ON TABLE recsys._batches IS 'Internal: the batches of the last 30 days, so that a retry counts once.';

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

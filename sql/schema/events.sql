CREATE TABLE recsys.events (
    customer_id text COLLATE "C" NOT NULL CHECK (octet_length(customer_id) BETWEEN 1 AND 500),
    item_id text COLLATE "C" NOT NULL CHECK (octet_length(item_id) BETWEEN 1 AND 500),
    kind text NOT NULL CHECK (kind IN ('view', 'cart', 'wishlist', 'dismiss', 'ignore')),
    occurred_at timestamptz DEFAULT now() CHECK (isfinite(occurred_at))
);

ALTER TABLE recsys.events REPLICA IDENTITY FULL;

-- Requests read a customer's newest events of each kind, however many a crawler has left.
CREATE INDEX events_by_customer ON recsys.events (customer_id ASC, kind ASC, occurred_at DESC NULLS LAST, item_id ASC);

COMMENT ON TABLE recsys.events IS 'Browsing and feedback. They shape only that customer''s lists, never the model.';
COMMENT ON COLUMN recsys.events.customer_id IS 'The customer, or any id for a visitor.';
COMMENT ON COLUMN recsys.events.item_id IS 'The item. It needs no row in items.';
COMMENT ON COLUMN recsys.events.kind IS
'view, cart or wishlist; dismiss (not interested); ignore (a gift: don''t learn from it).';
COMMENT ON COLUMN recsys.events.occurred_at IS 'When. NULL is unknown, and ranks oldest.';

-- Ids compare as bytes everywhere: it is faster, and no change of locale can reorder a list.
CREATE TABLE recsys.purchases (
    customer_id text COLLATE "C" CHECK (octet_length(customer_id) BETWEEN 1 AND 500),
    item_id text COLLATE "C" NOT NULL CHECK (octet_length(item_id) BETWEEN 1 AND 500),
    order_id text COLLATE "C" CHECK (octet_length(order_id) BETWEEN 1 AND 500),
    quantity numeric NOT NULL DEFAULT 1 CHECK (abs(quantity) < 'Infinity'),
    purchased_at timestamptz DEFAULT now() CHECK (isfinite(purchased_at)),
    source text COLLATE "C" CHECK (octet_length(source) <= 500),
    amount numeric,
    mirror_id integer,
    currency text
);

-- These hold for every row. To validate them, an upgrade would read all rows while checkouts wait.
ALTER TABLE recsys.purchases
ADD CONSTRAINT purchases_amount_check CHECK (abs(amount) < 'Infinity') NOT VALID,
ADD CONSTRAINT purchases_currency_check CHECK (currency ~ '^[A-Z]{3}$') NOT VALID;

-- Two equal lines are both real, so there is no key. This keeps DELETE legal in a publication.
ALTER TABLE recsys.purchases REPLICA IDENTITY FULL;

-- A request reads a customer's history from this index alone.
CREATE INDEX purchases_by_customer ON recsys.purchases (customer_id, item_id)
INCLUDE (quantity, purchased_at);

CREATE INDEX purchases_by_item ON recsys.purchases (item_id, purchased_at);

CREATE INDEX purchases_by_order ON recsys.purchases (order_id) WHERE order_id IS NOT NULL;

COMMENT ON TABLE recsys.purchases IS 'One row per order line. Write it with INSERT or COPY.';
COMMENT ON COLUMN recsys.purchases.customer_id IS 'The buyer, or NULL for a guest.';
COMMENT ON COLUMN recsys.purchases.item_id IS 'What was bought. It needs no row in items.';
COMMENT ON COLUMN recsys.purchases.order_id IS 'The order, unique within its source.';
COMMENT ON COLUMN recsys.purchases.quantity IS 'Units bought. Negative for a return.';
COMMENT ON COLUMN recsys.purchases.purchased_at IS 'When. NULL is unknown, and ranks oldest.';
COMMENT ON COLUMN recsys.purchases.source IS 'The shop or channel, if there are several.';
COMMENT ON COLUMN recsys.purchases.amount IS 'What the line brought in, if known. Negative for a return.';
COMMENT ON COLUMN recsys.purchases.mirror_id IS 'Set on the rows that a sync has copied. Leave it out of your own.';
COMMENT ON COLUMN recsys.purchases.currency IS 'The ISO 4217 code of amount, such as EUR, or NULL if unknown.';

-- Writers only append, and the key is random, so two checkouts never wait for each other.
-- A refresh deletes the rows that it can see: a row that commits late is still there for the next.
--
-- kind is "line" for a purchase or rating, "catalogue" for an item's group_id or is_charge, "bulk" for more
-- changes than are worth listing, and "migration" for a revision that needs the next refresh to rebuild.
CREATE TABLE recsys.pending (
    written_at timestamptz NOT NULL DEFAULT statement_timestamp(),
    erased_buyer bigint,
    kind text NOT NULL DEFAULT 'line',
    item_id text COLLATE "C",
    customer_id text COLLATE "C",
    order_id text COLLATE "C",
    source text COLLATE "C",
    -- For a subscriber, which would otherwise read the table for each row deleted.
    change_id uuid PRIMARY KEY DEFAULT gen_random_uuid()
) WITH (vacuum_truncate = FALSE);

-- For an erasure. customer_id is normalized, so this is the hash that _chunks has.
CREATE INDEX pending_by_customer ON recsys.pending (coalesce(erased_buyer, hashtextextended(customer_id, 0)));

COMMENT ON TABLE recsys.pending IS 'Internal: the change log, of what was written since the last rebuild or refresh.';

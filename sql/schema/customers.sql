-- Ids are stored as given, but emails are compared case-insensitively. These indexes contain only the emails
-- with capitals, so they are usually empty.
-- The predicate calls no function of ours, because every writer would need EXECUTE on it.
CREATE INDEX purchases_by_email ON recsys.purchases (lower(customer_id))
WHERE strpos(customer_id, '@') > 1 AND customer_id <> lower(customer_id);

CREATE INDEX ratings_by_email ON recsys.ratings (lower(customer_id))
WHERE strpos(customer_id, '@') > 1 AND customer_id <> lower(customer_id);

CREATE INDEX events_by_email ON recsys.events (lower(customer_id))
WHERE strpos(customer_id, '@') > 1 AND customer_id <> lower(customer_id);

-- An id can be merged more than once: two people sign in on one browser.
CREATE TABLE recsys.merged_customers (
    from_id text COLLATE "C" NOT NULL,
    into_id text COLLATE "C" NOT NULL,
    merged_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (from_id, merged_at)
);

CREATE INDEX merged_customers_by_target ON recsys.merged_customers (into_id);

CREATE INDEX merged_customers_by_email ON recsys.merged_customers (lower(into_id))
WHERE strpos(into_id, '@') > 1 AND into_id <> lower(into_id);

COMMENT ON TABLE recsys.merged_customers IS 'Ids that were merged away. A load files their rows under the new id.';
COMMENT ON COLUMN recsys.merged_customers.from_id IS 'The old id.';
COMMENT ON COLUMN recsys.merged_customers.into_id IS 'The id that has its rows now.';
COMMENT ON COLUMN recsys.merged_customers.merged_at IS 'When. A loaded row follows the first merge after its time.';

CREATE TABLE recsys._erasure_salt (
    only_row boolean PRIMARY KEY DEFAULT TRUE CHECK (only_row),
    salt uuid NOT NULL DEFAULT gen_random_uuid()
);

INSERT INTO recsys._erasure_salt DEFAULT VALUES;

COMMENT ON TABLE recsys._erasure_salt IS 'Internal: keeps the digests in erasures from matching any made elsewhere.';

CREATE TABLE recsys._erasures (
    digest bytea PRIMARY KEY,
    erased_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- When a customer id was erased, or when an erased order was placed. NULL in the rows of version 0.2.0.
    times timestamptz[]
);

COMMENT ON TABLE recsys._erasures IS
'Internal: digests of erased customers and their orders, so that an old export can''t bring them back.';

CREATE TABLE recsys._row_locks (
    name text COLLATE "C" PRIMARY KEY,
    locked_at timestamptz NOT NULL DEFAULT now()
);

INSERT INTO recsys._row_locks (name) VALUES ('load'), ('load end'), ('export'), ('classic');

COMMENT ON TABLE recsys._row_locks IS
'Internal: one row for each named lock. sql/locks.sql lists the names and their order.';

-- First, what takes time but holds up no request or checkout.

CREATE TABLE recsys._privileges (
    purpose text NOT NULL,
    privilege text NOT NULL,
    name text NOT NULL,
    PRIMARY KEY (purpose, privilege, name)
);

COMMENT ON TABLE recsys._privileges IS 'Internal: what the files of sql/ allow each kind of role.';

-- A job that copies customers' ids updates its row here, and an erasure locks the rows. So neither
-- overtakes the other, and an erasure whose snapshot is too old to see the job fails.
CREATE TABLE recsys._fences (
    name text COLLATE "C" PRIMARY KEY,
    raised_at timestamptz NOT NULL DEFAULT now()
);

INSERT INTO recsys._fences (name) VALUES ('load'), ('load end'), ('export'), ('classic');

COMMENT ON TABLE recsys._fences IS 'Internal: keeps erasures and merges apart from what could undo them.';

CREATE TABLE recsys._item_changes (
    change_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item_id text COLLATE "C" NOT NULL,
    fields jsonb NOT NULL,
    seen_at timestamptz,
    price_sales integer
);

COMMENT ON TABLE recsys._item_changes IS 'Internal: what loads have yet to write to items.';
COMMENT ON COLUMN recsys._item_changes.seen_at IS 'The sale that it is taken from, or NULL if it is from a catalogue.';

-- Routines come from sql/ afterwards. A trigger needs only that its function exists.
CREATE FUNCTION recsys._keep_own_rows() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN END';
CREATE FUNCTION recsys._take_publishers_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN END';
CREATE FUNCTION recsys._keep_out() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN END';
CREATE FUNCTION recsys._start_afresh() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN END';
ALTER FUNCTION recsys.check_rating RENAME TO _check_rating;
ALTER FUNCTION recsys.check_rating_scale RENAME TO _check_rating_scale;
ALTER FUNCTION recsys.keep_settings_row RENAME TO _keep_settings_row;
ALTER FUNCTION recsys.protect_written_items RENAME TO _protect_written_items;
ALTER FUNCTION recsys.record_lines RENAME TO _record_lines;
ALTER FUNCTION recsys.record_row RENAME TO _record_row;
ALTER FUNCTION recsys.shelve_written_items RENAME TO _shelve_written_items;

-- PostgreSQL names indexes and constraints after their table, but doesn't rename them with it.
CREATE PROCEDURE recsys._rename_table(old_name text, new_name text)
LANGUAGE plpgsql
AS $$
DECLARE
    renamed regclass := 'recsys.' || old_name;
    statement text;
BEGIN
    FOR statement IN
        SELECT format(
            'ALTER TABLE %s RENAME CONSTRAINT %I TO %I', renamed, conname, replace(conname, old_name, new_name)
        )
        FROM pg_constraint WHERE conrelid = renamed AND contype NOT IN ('p', 'u') AND conname ^@ old_name
        UNION ALL
        SELECT format('ALTER INDEX recsys.%I RENAME TO %I', relname, replace(relname, old_name, new_name))
        FROM pg_index INNER JOIN pg_class ON oid = indexrelid WHERE indrelid = renamed AND relname ^@ old_name
    LOOP
        EXECUTE statement;
    END LOOP;
    EXECUTE format('ALTER TABLE %s RENAME TO %I', renamed, new_name);
END;
$$;

CALL recsys._lock_with_views('{
    recsys.builds, recsys.shelves, recsys.pending, recsys.described_items, recsys.batches, recsys.customer_vectors,
    recsys.segment_items, recsys.erasures, recsys.erasure_salt, recsys.merged_customers, recsys.cancelled_orders,
    recsys.products, recsys.settings, recsys.similar_items, recsys.together_items, recsys.item_stats, recsys.items,
    recsys.rules, recsys.ratings, recsys.purchases
}');

-- From here to the commit, requests and checkouts wait.

INSERT INTO recsys.new_shelves (shelf, popularity, item_id, price, facets)
SELECT shelf, popularity, item_id, price, facets FROM recsys.converted_shelves
WHERE age(written_by) <= age(current_setting('recsys.shelves_copied_at')::xid);
DROP VIEW recsys.converted_shelves;
DROP FUNCTION recsys.converted_key;
CALL recsys._rename_table('shelves', 'old_shelves');
CALL recsys._rename_table('new_shelves', 'shelves');
ALTER TABLE recsys.similar_items RENAME lift TO trend;
ALTER TABLE recsys.similar_items SET (fillfactor = 45);
COMMENT ON COLUMN recsys.similar_items.trend IS
'What personal lists multiply the score by: above 1 if the neighbour is rising.';
ALTER TABLE recsys.together_items RENAME lift TO trend;
DROP INDEX recsys.item_stats_by_product;

UPDATE recsys._objects SET state = 'retired', alias = 'old_' || name WHERE kind = 'table'
    AND name IN ('shelves', 'together_items');
UPDATE recsys._objects SET state = 'retired'
WHERE kind = 'type' AND name IN ('seed', 'holding', 'candidate', 'entry', 'request');
-- Or _products, which requests read, would take over its grants.
CALL recsys._rename_table('products', 'old_products');
UPDATE recsys._objects SET state = 'retired' WHERE kind = 'table' AND name IN (
    'baskets', 'products', 'ledger', 'waiting_products', 'staged_run', 'staged_interests', 'staged_items',
    'staged_nodes',
    'staged_lists', 'staged_changes', 'staged_offers'
);

-- Calls that are under way read the pairs through this.
CREATE OR REPLACE FUNCTION recsys.pair_votes(source text, seeds recsys.seed[])
RETURNS TABLE (seed_id text, item_id text, vote double precision, lift real, similarity real, shared_customers integer)
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT seed.item_id, similar_item_id, seed.weight * score, trend, score, shared_customers
    FROM unnest(seeds) AS seed
    INNER JOIN (
        SELECT 'similar' AS kind, * FROM recsys.similar_items
        UNION ALL
        SELECT 'together', * FROM recsys.together_items
    ) AS pair ON seed.product_id = pair.item_id AND kind = source
$$;
UPDATE recsys._objects SET state = 'retired' WHERE name = 'pair_votes';
CALL recsys._rename_table('together_items', 'old_together_items');

-- Functions of revision 0001 use this table's row type, so PostgreSQL rejects ADD COLUMN with a default.
ALTER TABLE recsys.settings
ADD rare_neighbours integer CHECK (rare_neighbours BETWEEN 1 AND 100000),
ADD next_pairs boolean,
ADD next_weight double precision CHECK (next_weight BETWEEN 0 AND 100),
ADD beyond_chance boolean,
ADD borrowing double precision CHECK (borrowing BETWEEN 0 AND 100),
ADD variety double precision CHECK (variety BETWEEN 0 AND 0.9),
ADD impression_retention interval CHECK (impression_retention BETWEEN '1 day' AND '100 years'),
ADD tuned boolean;
ALTER TABLE recsys.settings
ALTER rare_neighbours SET DEFAULT 20,
ALTER next_pairs SET DEFAULT TRUE,
ALTER next_weight SET DEFAULT 2.5,
ALTER beyond_chance SET DEFAULT TRUE,
ALTER borrowing SET DEFAULT 1,
ALTER variety SET DEFAULT 0.3,
ALTER impression_retention SET DEFAULT '180 days',
ALTER tuned SET DEFAULT FALSE;
UPDATE recsys.settings SET
    rare_neighbours = DEFAULT, next_pairs = DEFAULT, next_weight = DEFAULT, beyond_chance = DEFAULT,
    borrowing = DEFAULT, variety = DEFAULT, impression_retention = DEFAULT, tuned = DEFAULT;
ALTER TABLE recsys.settings
ALTER next_pairs SET NOT NULL,
ALTER next_weight SET NOT NULL,
ALTER beyond_chance SET NOT NULL,
ALTER borrowing SET NOT NULL,
ALTER variety SET NOT NULL,
ALTER tuned SET NOT NULL;
COMMENT ON COLUMN recsys.settings.impression_retention IS
'How long impressions are kept, or those of an experiment after its end. The rebuild deletes them. NULL: for ever.';
COMMENT ON COLUMN recsys.settings.next_pairs IS 'Whether the rebuild also learns what is bought on a later day.';
COMMENT ON COLUMN recsys.settings.next_weight IS 'How much personal lists favour what follows the latest purchases.';
COMMENT ON COLUMN recsys.settings.beyond_chance IS
'Whether product pages, carts and reasons allow for chance. If not, they go by the plain score.';
COMMENT ON COLUMN recsys.settings.borrowing IS
'How much product pages and carts borrow from categories, titles and neighbours'' neighbours.';
COMMENT ON COLUMN recsys.settings.tuned IS 'Whether personal lists use ranking_weights. recsys tune --apply sets it.';
COMMENT ON COLUMN recsys.settings.variety IS 'The share that each further item of a category loses in a personal list.';
COMMENT ON COLUMN recsys.settings.rare_neighbours IS
'An item keeps this many similar items and one more for each buyer, up to neighbours. NULL: all of those.';
-- The paper preset must go on giving the whole cosine.
UPDATE recsys.settings SET rare_neighbours = NULL, next_weight = 0, beyond_chance = FALSE, borrowing = 0, variety = 0
WHERE pair_window IS NULL AND min_shared = 1 AND shrinkage = 0;

ALTER TABLE recsys.rules
DROP CONSTRAINT rules_action_check,
ADD CONSTRAINT rules_action_check CHECK (action IN ('block', 'pin', 'boost', 'bury', 'feature')),
DROP CONSTRAINT for_item_id_pins_or_blocks_another_item,
ADD CONSTRAINT for_item_id_pins_or_blocks_another_item CHECK (
    for_item_id IS NULL OR (action IN ('block', 'pin', 'feature') AND item_id IS NOT NULL AND item_id <> for_item_id)
),
ADD CONSTRAINT a_feature_needs_item_id CHECK (action <> 'feature' OR item_id IS NOT NULL);
CREATE INDEX rules_to_feature ON recsys.rules (rule_id) WHERE action = 'feature';
COMMENT ON COLUMN recsys.rules.action IS 'block, pin, boost, bury or feature.';
COMMENT ON COLUMN recsys.rules.for_item_id IS
'For a pin, whose lists it tops. For a block, the other half of a pair. For a feature, whose buyers see it.';

DROP TRIGGER shelve_updated ON recsys.items;
CREATE TRIGGER shelve_updated AFTER UPDATE ON recsys.items REFERENCING OLD TABLE AS replaced NEW TABLE AS written
FOR EACH STATEMENT EXECUTE FUNCTION recsys._shelve_written_items();

CREATE TRIGGER keep_out_deleted AFTER DELETE ON recsys.items
FOR EACH ROW EXECUTE FUNCTION recsys._keep_out();

CREATE TRIGGER keep_out_renamed AFTER UPDATE ON recsys.items
FOR EACH ROW WHEN (old.item_id <> new.item_id) EXECUTE FUNCTION recsys._keep_out();

CREATE TRIGGER keep_out_truncated BEFORE TRUNCATE ON recsys.items
FOR EACH STATEMENT EXECUTE FUNCTION recsys._keep_out();

CREATE TRIGGER start_afresh AFTER DELETE OR TRUNCATE ON recsys.items
FOR EACH STATEMENT EXECUTE FUNCTION recsys._start_afresh();

CREATE TRIGGER start_afresh AFTER DELETE OR TRUNCATE ON recsys.purchases
FOR EACH STATEMENT EXECUTE FUNCTION recsys._start_afresh();

CREATE TRIGGER start_afresh AFTER DELETE OR TRUNCATE ON recsys.ratings
FOR EACH STATEMENT EXECUTE FUNCTION recsys._start_afresh();

ALTER TABLE recsys.items
ENABLE ALWAYS TRIGGER keep_out_deleted, ENABLE ALWAYS TRIGGER keep_out_renamed,
ENABLE ALWAYS TRIGGER keep_out_truncated;

DO $$
DECLARE
    name text;
BEGIN
    FOR name IN
        SELECT pubname FROM pg_publication INNER JOIN pg_publication_rel ON prpubid = pg_publication.oid
        WHERE prrelid = 'recsys.old_shelves'::regclass
    LOOP
        EXECUTE format('ALTER PUBLICATION %I ADD TABLE recsys.shelves', name);
    END LOOP;

    -- PostgreSQL 18 names this constraint after its column.
    IF EXISTS (
        SELECT FROM pg_constraint
        WHERE conrelid = 'recsys.similar_items'::regclass AND conname = 'similar_items_lift_not_null'
    ) THEN
        ALTER TABLE recsys.similar_items RENAME CONSTRAINT similar_items_lift_not_null TO similar_items_trend_not_null;
    END IF;

    -- A long backlog isn't worth the wait for its key: the next refresh rebuilds instead.
    IF EXISTS (SELECT FROM recsys.pending OFFSET 10000) THEN
        TRUNCATE recsys.pending;
        INSERT INTO recsys.pending (kind) VALUES ('bulk');
    END IF;

    CALL recsys._rename_table('staged_features', '_staged_features');

    -- A call that is under way finds a view under each old name, until it is dropped with the old routines.
    FOREACH name IN ARRAY ARRAY[
        'described_items', 'batches', 'customer_vectors', 'segment_items', 'erasures', 'erasure_salt'
    ] LOOP
        CALL recsys._rename_table(name, '_' || name);
        EXECUTE format(
            'CREATE VIEW recsys.%1$I AS SELECT * %2$s FROM recsys._%1$s;
            ALTER VIEW recsys.%1$I OWNER TO %3$s',
            name, CASE name WHEN 'batches' THEN ', ctid' END,
            (SELECT relowner::regrole FROM pg_class WHERE oid = 'recsys.purchases'::regclass)
        );
    END LOOP;
    FOR name IN
        SELECT coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC') FROM pg_class, aclexplode(relacl)
        WHERE oid = 'recsys._segment_items'::regclass AND privilege_type = 'SELECT'
    LOOP
        EXECUTE 'GRANT SELECT ON recsys.segment_items TO ' || name;
    END LOOP;
END;
$$;
DROP PROCEDURE recsys._rename_table;

ALTER TABLE recsys.pending RENAME erased_shopper TO erased_buyer;
COMMENT ON TABLE recsys.pending IS 'Internal: the change log, of what was written since the last rebuild or refresh.';
ALTER TABLE recsys.pending
ADD change_id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
REPLICA IDENTITY DEFAULT;
CREATE INDEX pending_by_customer ON recsys.pending (coalesce(erased_buyer, hashtextextended(customer_id, 0)));

CREATE INDEX merged_customers_by_email ON recsys.merged_customers (lower(into_id))
WHERE strpos(into_id, '@') > 1 AND into_id <> lower(into_id);

ALTER TABLE recsys.purchases ADD amount numeric, ADD mirror_id integer,
ADD CONSTRAINT purchases_amount_check CHECK (abs(amount) < 'Infinity') NOT VALID;
COMMENT ON COLUMN recsys.purchases.amount IS 'What the line brought in, if known. Negative for a return.';
COMMENT ON COLUMN recsys.purchases.mirror_id IS 'Set on the rows that a sync has copied. Leave it out of your own.';

ALTER TABLE recsys.ratings ADD mirror_id integer;
COMMENT ON COLUMN recsys.ratings.mirror_id IS 'Set on the rows that a sync has copied. Leave it out of your own.';

ALTER TABLE recsys.items ADD other_categories text[];
COMMENT ON COLUMN recsys.items.other_categories IS 'The further categories that it is in, each a path.';

ALTER TABLE recsys.cancelled_orders ADD placed_at timestamptz, ADD buyer_tag smallint;
COMMENT ON COLUMN recsys.cancelled_orders.placed_at IS 'When it was placed, since a number may be given out again.';
COMMENT ON COLUMN recsys.cancelled_orders.buyer_tag IS 'Tells customers apart, and is too short to name one.';

ALTER TABLE recsys._described_items ADD price_sales integer NOT NULL DEFAULT 0;
COMMENT ON COLUMN recsys._described_items.price_sales IS 'By how many sales its price leads the others, up to 10.';

COMMENT ON COLUMN recsys.builds.interests IS 'For a rebuild, the pairs of a buyer and an item that it learned from.';
COMMENT ON COLUMN recsys.builds.customers IS 'For a rebuild, the customers that it learned from.';
COMMENT ON COLUMN recsys.builds.guests IS 'For a rebuild, the guest orders that it learned from.';
ALTER TABLE recsys.builds ADD error_code text;
COMMENT ON COLUMN recsys.builds.error_code IS 'The SQLSTATE of its failure, if the server gave one.';
-- Calls that are under way cast this view's rows to the table's.
CREATE OR REPLACE VIEW recsys.served_rebuild AS
SELECT * FROM recsys.builds WHERE kind = 'rebuild' AND state = 'done' ORDER BY build_id DESC LIMIT 1;

-- A logical subscriber that takes these tables has rows in them already, from its own install.
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY['alembic_version', '_objects', '_privileges', '_fences'] LOOP
        EXECUTE format(
            'CREATE TRIGGER keep_own_rows BEFORE INSERT OR UPDATE OR DELETE ON recsys.%1$I
            FOR EACH ROW EXECUTE FUNCTION recsys._keep_own_rows();
            ALTER TABLE recsys.%1$I ENABLE REPLICA TRIGGER keep_own_rows',
            name
        );
    END LOOP;
    FOREACH name IN ARRAY ARRAY['settings', '_erasure_salt'] LOOP
        EXECUTE format(
            'CREATE TRIGGER take_publishers_row BEFORE INSERT ON recsys.%1$I
            FOR EACH ROW EXECUTE FUNCTION recsys._take_publishers_row();
            ALTER TABLE recsys.%1$I ENABLE REPLICA TRIGGER take_publishers_row',
            name
        );
    END LOOP;
END;
$$;

-- The published model. vacuum_truncate is off, because truncation takes a lock that blocks readers.

-- Pages are left half empty, so that a rebuild can change a score without touching the index.
CREATE TABLE recsys.similar_items (
    item_id text COLLATE "C" NOT NULL,
    similar_item_id text COLLATE "C" NOT NULL,
    score real NOT NULL,
    shared_customers integer NOT NULL,
    trend real NOT NULL DEFAULT 1,
    PRIMARY KEY (item_id, similar_item_id)
) WITH (vacuum_truncate = FALSE, fillfactor = 45);

COMMENT ON TABLE recsys.similar_items IS 'Each item''s nearest neighbours. Written by the rebuild and the refresh.';
COMMENT ON COLUMN recsys.similar_items.item_id IS 'The item whose list this is: for variants, their product_id.';
COMMENT ON COLUMN recsys.similar_items.similar_item_id IS 'One of its neighbours.';
COMMENT ON COLUMN recsys.similar_items.score IS 'The co-purchase cosine. Always positive.';
COMMENT ON COLUMN recsys.similar_items.shared_customers IS
'Customers for whom the two items pair; for a best seller, those in its sample.';
COMMENT ON COLUMN recsys.similar_items.trend IS
'What personal lists multiply the score by: above 1 if the neighbour is rising.';

CREATE TYPE recsys._scope AS ENUM ('customer', 'order', 'next');

COMMENT ON TYPE recsys._scope IS 'Internal: what makes a pair: one customer, one order, or one customer''s later day.';

-- The four arrays are parallel, sorted by neighbours. trend_scores is score * trend, for the scopes that personal
-- lists read. The expected score under independence is about chance * pair_count / sqrt(norm) of the neighbour.
CREATE TABLE recsys._neighbours (
    scope recsys._scope NOT NULL,
    chance real NOT NULL,
    product_id text COLLATE "C" NOT NULL,
    neighbours integer[] NOT NULL,
    scores real[] NOT NULL,
    shared_customers integer[] NOT NULL,
    trend_scores real[],
    PRIMARY KEY (product_id, scope)
) WITH (vacuum_truncate = FALSE, toast_tuple_target = 8160);

COMMENT ON TABLE recsys._neighbours IS 'Internal: the pairs as requests read them, with a whole list in each row.';

CREATE TABLE recsys._product_stats (
    recent double precision NOT NULL,
    recent_and_new double precision NOT NULL,
    popularity double precision NOT NULL,
    list_total double precision NOT NULL,
    product_no integer PRIMARY KEY,
    buyers integer NOT NULL,
    dated_buyers integer NOT NULL,
    trend_significance real,
    newest_buyers real,
    customer_norm real,
    customer_pair_count real,
    orders integer,
    order_norm real,
    order_pair_count real,
    product_id text COLLATE "C" NOT NULL,
    group_id text COLLATE "C",
    category_facet text COLLATE "C",
    words text[] COLLATE "C"
) WITH (vacuum_truncate = FALSE);

CREATE INDEX product_stats_by_id ON recsys._product_stats (product_id);
CREATE INDEX product_stats_by_group ON recsys._product_stats (group_id) WHERE group_id IS NOT NULL;
CREATE INDEX product_stats_by_buyers ON recsys._product_stats (buyers DESC, product_no ASC);
CREATE INDEX product_stats_by_trend ON recsys._product_stats (trend_significance DESC, product_no ASC)
WHERE trend_significance IS NOT NULL;

COMMENT ON TABLE recsys._product_stats IS
'Internal: sales statistics for each product, which is an item or a group of variants.';

CREATE TABLE recsys._category_lifts (
    scope recsys._scope NOT NULL,
    lift real NOT NULL,
    shared_customers integer NOT NULL,
    facet text COLLATE "C" NOT NULL,
    other_facet text COLLATE "C" NOT NULL,
    PRIMARY KEY (facet, scope, other_facet)
) WITH (vacuum_truncate = FALSE);

COMMENT ON TABLE recsys._category_lifts IS
'Internal: pairs of categories that sell together, with observed over expected co-occurrences.';

CREATE TABLE recsys._words (
    rarity real NOT NULL,
    word text COLLATE "C" PRIMARY KEY
) WITH (vacuum_truncate = FALSE);

COMMENT ON TABLE recsys._words IS 'Internal: the words of the titles, and how much it says to share each.';

-- Between rebuilds, recent sums are kept as of the rebuild's clock, so a newer sale counts for more
-- than 1 and the products that did not sell need no update. Dividing by growth gives today's sums.
CREATE TABLE recsys._model_stats (
    rebuild_id bigint PRIMARY KEY,
    clock timestamptz,
    growth double precision NOT NULL DEFAULT 1,
    dated_buyers bigint NOT NULL DEFAULT 0,
    recent double precision NOT NULL DEFAULT 0,
    recent_and_new double precision NOT NULL DEFAULT 0,
    customer_pair_count double precision NOT NULL DEFAULT 0,
    order_pair_count double precision NOT NULL DEFAULT 0,
    sales_noise double precision NOT NULL DEFAULT 1,
    momentum_prior double precision NOT NULL DEFAULT 1,
    min_trend_significance double precision NOT NULL DEFAULT 0,
    mean_list_total double precision NOT NULL DEFAULT 1,
    rebuilt_products integer NOT NULL DEFAULT 0,
    refreshed_changes bigint NOT NULL DEFAULT 0,
    best_sellers integer[],
    best_seller_shares real[]
) WITH (vacuum_truncate = FALSE);

COMMENT ON TABLE recsys._model_stats IS 'Internal: one row, with the sums over all products.';

CREATE TABLE recsys.item_stats (
    item_id text COLLATE "C" PRIMARY KEY,
    product_id text COLLATE "C" NOT NULL,
    buyers integer NOT NULL,
    popularity double precision NOT NULL,
    product_popularity double precision NOT NULL,
    momentum real NOT NULL,
    dormant_since timestamptz,
    repeat_buyers integer NOT NULL,
    repeat_days real
) WITH (vacuum_truncate = FALSE);

COMMENT ON TABLE recsys.item_stats IS 'How each item sells. Written by the rebuild and the refresh.';
COMMENT ON COLUMN recsys.item_stats.item_id IS 'An item that someone has bought or rated.';
COMMENT ON COLUMN recsys.item_stats.product_id IS 'The item that stands for it and its variants in the pair tables.';
COMMENT ON COLUMN recsys.item_stats.buyers IS 'Customers and guests who kept it or liked it.';
COMMENT ON COLUMN recsys.item_stats.popularity IS
'Its buyers, each halved per momentum_half_life of age at the last rebuild. Later buyers count for more than 1.';
COMMENT ON COLUMN recsys.item_stats.product_popularity IS 'The same, with its variants.';
COMMENT ON COLUMN recsys.item_stats.momentum IS 'Above 1 when it and its variants sell better now than overall.';
COMMENT ON COLUMN recsys.item_stats.dormant_since IS 'Its last sale, if the silence since is implausible.';
COMMENT ON COLUMN recsys.item_stats.repeat_buyers IS 'Customers who came back for it on another day.';
COMMENT ON COLUMN recsys.item_stats.repeat_days IS 'The usual days between their purchases.';

-- shelf is the key of a top-N list: 'shop' for all products, or a facet such as 'tag:green'.
-- row_id makes the key unique, so that a catalogue update never waits for a rebuild's uncommitted rows.
CREATE TABLE recsys.shelves (
    popularity double precision NOT NULL,
    row_id uuid NOT NULL DEFAULT gen_random_uuid(),
    product_no integer,
    shelf text COLLATE "C" NOT NULL,
    item_id text COLLATE "C" NOT NULL,
    price numeric,
    facets text[] COLLATE "C"
) WITH (vacuum_truncate = FALSE);

CREATE UNIQUE INDEX shelves_by_popularity ON recsys.shelves (shelf ASC, popularity DESC, item_id ASC, row_id ASC);
CREATE INDEX shelves_by_facet ON recsys.shelves USING gin (facets) WITH (gin_pending_list_limit = 512)
WHERE facets IS NOT NULL;
CREATE INDEX shelves_by_price ON recsys.shelves (price) WHERE price IS NOT NULL;
CREATE INDEX shelves_to_check ON recsys.shelves (row_id)
WHERE shelf = 'shop' AND product_no IS NULL AND popularity > 0;

ALTER TABLE recsys.shelves REPLICA IDENTITY USING INDEX shelves_by_popularity;

COMMENT ON TABLE recsys.shelves IS
'Internal: the facet index, and the top-N lists of each category, tag, creator and title word.';

-- The model's new tables, filled from the old ones. It holds up no request or checkout.

CREATE TYPE recsys._seed AS (
    item_id text COLLATE "C",
    product_id text COLLATE "C",
    weight double precision
);

COMMENT ON TYPE recsys._seed IS 'Internal: an item that a list starts from: in a history, in a cart, or on the page.';

CREATE TYPE recsys._candidate AS (
    item_id text COLLATE "C",
    product_no integer,
    score double precision
);

COMMENT ON TYPE recsys._candidate IS 'Internal: a product that a source proposes, by an id or by its number.';

CREATE TYPE recsys._vote AS (
    seed_id text COLLATE "C",
    item_id text COLLATE "C",
    product_no integer,
    vote double precision,
    source text
);

COMMENT ON TYPE recsys._vote IS 'Internal: what one seed adds to one candidate''s score, and on what grounds.';

CREATE TYPE recsys._title AS (
    words text[] COLLATE "C",
    shares real[]
);

COMMENT ON TYPE recsys._title IS 'Internal: a title''s words, and how much of its meaning each holds.';

CREATE TYPE recsys._entry AS (
    place bigint,
    candidate_id text COLLATE "C",
    product_no integer,
    item_id text COLLATE "C",
    product text COLLATE "C",
    title text,
    category text COLLATE "C",
    score double precision,
    source text
);

COMMENT ON TYPE recsys._entry IS 'Internal: a candidate that may be shown, as one of its variants.';

CREATE TYPE recsys._bonus AS (
    top double precision,
    products integer[],
    shares real[]
);

COMMENT ON TYPE recsys._bonus IS 'Internal: the highest of some products'' bonuses, and each one''s share of it.';

CREATE TYPE recsys._category_rule AS (
    category text COLLATE "C",
    rule_id bigint,
    factor double precision
);

COMMENT ON TYPE recsys._category_rule IS 'Internal: what a rule multiplies the scores in a category by.';

CREATE TYPE recsys._request AS (
    size integer,
    skip integer,
    fallback boolean,
    max_per_category integer,
    category text COLLATE "C",
    categories text[] COLLATE "C",
    tags text[],
    min_price numeric,
    max_price numeric,
    among text[] COLLATE "C",
    method text,
    given_customer_id text,
    given_category text,
    customer_ids text[],
    history recsys._seed[],
    older_history recsys._seed[],
    latest recsys._seed[],
    taste recsys._bonus,
    gifts text[] COLLATE "C",
    hidden text[] COLLATE "C",
    returned text[] COLLATE "C",
    momentum double precision,
    popular_blend double precision,
    next_weight double precision,
    beyond_chance boolean,
    borrowing double precision,
    variety double precision,
    hide_dormant boolean,
    is_tuned boolean,
    has_variants boolean,
    has_categories boolean,
    has_rules boolean,
    top_boost double precision,
    category_rules recsys._category_rule[],
    seeds recsys._seed[],
    needed_facets text[] COLLATE "C",
    common_facets text[] COLLATE "C",
    open_facets text[] COLLATE "C",
    closed_facets text[] COLLATE "C",
    matches recsys._candidate[],
    has_all_matches boolean,
    list recsys._entry[]
);

COMMENT ON TYPE recsys._request IS 'Internal: one call for a list, as it goes through the steps.';

CREATE TYPE recsys._sample AS (
    product_no integer,
    squared_norm double precision,
    chunks tid[],
    places integer[],
    kinds "char"[]
);

COMMENT ON TYPE recsys._sample IS 'Internal: where a product stands in its buyers'' chunks.';

CREATE TYPE recsys._pair AS (
    neighbour integer,
    score real,
    shared_customers integer
);

COMMENT ON TYPE recsys._pair IS 'Internal: one place in a product''s list.';

CREATE TYPE recsys._scope AS ENUM ('customer', 'order', 'next');

COMMENT ON TYPE recsys._scope IS 'Internal: what makes a pair: one customer, one order, or one customer''s later day.';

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

CREATE TABLE recsys._products (
    recent double precision NOT NULL,
    recent_and_new double precision NOT NULL,
    popularity double precision NOT NULL,
    list_total double precision NOT NULL,
    product_no integer PRIMARY KEY,
    buyers integer NOT NULL,
    dated_buyers integer NOT NULL,
    rise real,
    newest_buyers real,
    customer_norm real,
    customer_appetite real,
    orders integer,
    order_norm real,
    order_appetite real,
    product_id text COLLATE "C" NOT NULL,
    group_id text COLLATE "C",
    category_shelf text COLLATE "C",
    words text[] COLLATE "C"
) WITH (vacuum_truncate = FALSE);

CREATE INDEX products_by_id ON recsys._products (product_id);
CREATE INDEX products_by_group ON recsys._products (group_id) WHERE group_id IS NOT NULL;
CREATE INDEX products_by_buyers ON recsys._products (buyers DESC, product_no ASC);
CREATE INDEX products_by_rise ON recsys._products (rise DESC, product_no ASC) WHERE rise IS NOT NULL;

COMMENT ON TABLE recsys._products IS 'Internal: each item with its variants, under its number, and how it sells.';

CREATE TABLE recsys._category_pairs (
    scope recsys._scope NOT NULL,
    lift real NOT NULL,
    shared_customers integer NOT NULL,
    shelf text COLLATE "C" NOT NULL,
    other_shelf text COLLATE "C" NOT NULL,
    PRIMARY KEY (shelf, scope, other_shelf)
) WITH (vacuum_truncate = FALSE);

COMMENT ON TABLE recsys._category_pairs IS 'Internal: the categories that sell together, and how many times chance.';

CREATE TABLE recsys._words (
    rarity real NOT NULL,
    word text COLLATE "C" PRIMARY KEY
) WITH (vacuum_truncate = FALSE);

COMMENT ON TABLE recsys._words IS 'Internal: the words of the titles, and how much it says to share each.';

CREATE TABLE recsys._model_totals (
    rebuild_id bigint PRIMARY KEY,
    clock timestamptz,
    growth double precision NOT NULL DEFAULT 1,
    dated_buyers bigint NOT NULL DEFAULT 0,
    recent double precision NOT NULL DEFAULT 0,
    recent_and_new double precision NOT NULL DEFAULT 0,
    customer_appetite double precision NOT NULL DEFAULT 0,
    order_appetite double precision NOT NULL DEFAULT 0,
    sales_noise double precision NOT NULL DEFAULT 1,
    momentum_prior double precision NOT NULL DEFAULT 1,
    least_rise double precision NOT NULL DEFAULT 0,
    mean_list_total double precision NOT NULL DEFAULT 1,
    rebuilt_products integer NOT NULL DEFAULT 0,
    refreshed_changes bigint NOT NULL DEFAULT 0,
    can_refresh boolean NOT NULL DEFAULT TRUE,
    best_sellers integer[],
    best_seller_shares real[]
) WITH (vacuum_truncate = FALSE);

COMMENT ON TABLE recsys._model_totals IS 'Internal: one row, with the sums over the whole shop.';

CREATE TABLE recsys._deleted_items (
    item_id text COLLATE "C" NOT NULL,
    group_id text COLLATE "C",
    row_id uuid NOT NULL DEFAULT gen_random_uuid(),
    PRIMARY KEY (item_id, row_id)
) WITH (vacuum_truncate = FALSE);

CREATE INDEX deleted_items_by_group ON recsys._deleted_items (group_id) WHERE group_id IS NOT NULL;

COMMENT ON TABLE recsys._deleted_items IS 'Internal: items that have left the catalogue, and stay out of every list.';

CREATE TABLE recsys._item_words (item_id text COLLATE "C" PRIMARY KEY, words tsvector NOT NULL)
WITH (vacuum_truncate = FALSE);

CREATE INDEX item_words_by_word ON recsys._item_words USING gin (words) WITH (gin_pending_list_limit = 512);

COMMENT ON TABLE recsys._item_words IS 'Internal: the words by which staff can find each item.';

CREATE TABLE recsys._item_numbers (
    dormant_since timestamptz,
    dormant_from integer,
    product_no integer NOT NULL,
    has_variants boolean NOT NULL,
    item_id text COLLATE "C" PRIMARY KEY,
    product_id text COLLATE "C" NOT NULL,
    group_id text COLLATE "C"
);

CREATE INDEX item_numbers_by_product ON recsys._item_numbers (product_no);

COMMENT ON TABLE recsys._item_numbers IS 'Internal: the product of each item that has been bought or rated.';

CREATE TABLE recsys._chunks (
    buyer bigint NOT NULL,
    chunk bigint NOT NULL,
    weight double precision NOT NULL,
    scope recsys._scope NOT NULL,
    first_place integer NOT NULL,
    last_place integer NOT NULL,
    is_guest boolean NOT NULL,
    products integer[] NOT NULL,
    interests double precision[],
    days integer[],
    PRIMARY KEY (scope, buyer, chunk)
) WITH (toast_tuple_target = 8160);

ALTER TABLE recsys._chunks
ALTER products SET STORAGE EXTERNAL,
ALTER interests SET STORAGE EXTERNAL,
ALTER days SET STORAGE EXTERNAL;

COMMENT ON TABLE recsys._chunks IS 'Internal: each history and order, as product numbers in order. Buyers are hashes.';

CREATE TABLE recsys._norms (
    scope recsys._scope NOT NULL,
    product_no integer NOT NULL,
    squared_norm double precision NOT NULL,
    appetite double precision NOT NULL,
    occurrences integer NOT NULL,
    PRIMARY KEY (scope, product_no)
);

COMMENT ON TABLE recsys._norms IS
'Internal: each product''s length as a vector, the pairs that it is in, and the histories or orders that hold it.';

CREATE TABLE recsys._waiting_products (
    product_no integer PRIMARY KEY,
    changes bigint NOT NULL
);

COMMENT ON TABLE recsys._waiting_products IS 'Internal: best sellers with changes that their lists don''t show yet.';

CREATE UNLOGGED TABLE recsys._staged_run (
    clock timestamptz,
    growth double precision NOT NULL DEFAULT 1
) WITH (autovacuum_enabled = FALSE);

COMMENT ON TABLE recsys._staged_run IS
'Internal: one row while the other working tables are whole. Behind a pooler, a client can outlive a crash.';

CREATE UNLOGGED TABLE recsys._staged_sales (
    recent double precision NOT NULL,
    recent_squared double precision NOT NULL,
    recent_and_new double precision NOT NULL,
    newest double precision NOT NULL,
    recent_guests double precision,
    repeat_span double precision,
    repeats integer,
    repeat_buyers integer NOT NULL,
    interests integer NOT NULL,
    buyers integer NOT NULL,
    dated_buyers integer NOT NULL,
    item_id text COLLATE "C" NOT NULL
) WITH (autovacuum_enabled = FALSE);

COMMENT ON TABLE recsys._staged_sales IS 'Internal: the sums over each item''s buyers, a row for each part of them.';

CREATE UNLOGGED TABLE recsys._staged_lists (
    scope recsys._scope NOT NULL,
    product_no integer NOT NULL,
    neighbours integer[] NOT NULL,
    scores real[] NOT NULL,
    shared_customers integer[] NOT NULL,
    PRIMARY KEY (scope, product_no)
) WITH (autovacuum_enabled = FALSE, toast_tuple_target = 8160);

COMMENT ON TABLE recsys._staged_lists IS 'Internal: the neighbours that a run has found.';

CREATE UNLOGGED TABLE recsys._staged_categories (LIKE recsys._category_pairs) WITH (autovacuum_enabled = FALSE);

COMMENT ON TABLE recsys._staged_categories IS 'Internal: the pairs of categories that a run has found.';

-- What only a refresh needs is left out, and the next one rebuilds. With nothing expected, momentum is recent + 1.
INSERT INTO recsys._products (
    recent, recent_and_new, popularity, list_total, product_no, buyers, dated_buyers, product_id, group_id
)
SELECT max(momentum)::float8 - 1, 0, max(product_popularity), 0, row_number() OVER (ORDER BY product_id),
    sum(buyers), 0, product_id, min(group_id)
FROM recsys.item_stats
LEFT JOIN recsys.items USING (item_id)
GROUP BY product_id;

INSERT INTO recsys._neighbours
SELECT scope, 0, item_id, array_agg(product_no), array_agg(score), array_agg(shared_customers), array_agg(score * lift)
FROM (
    SELECT pair.*, product_no
    FROM (
        SELECT 'customer'::recsys._scope AS scope, * FROM recsys.similar_items
        UNION ALL
        SELECT 'order', * FROM recsys.together_items
    ) AS pair
    INNER JOIN recsys._products ON similar_item_id = product_id
    ORDER BY item_id, scope, product_no
) AS pair
GROUP BY item_id, scope;

INSERT INTO recsys._model_totals (rebuild_id, can_refresh, clock, best_sellers, best_seller_shares)
SELECT build_id, FALSE, recsys.shop_clock(), top.*
FROM recsys.served_rebuild, (
    SELECT array_agg(product_no ORDER BY product_no), array_agg(share ORDER BY product_no)
    FROM (
        SELECT product_no, popularity / max(popularity) OVER () AS share FROM recsys._products WHERE popularity > 0
        ORDER BY popularity DESC, product_id
        LIMIT 100
    ) AS best_seller
) AS top;

CREATE TABLE recsys.new_shelves (
    popularity double precision NOT NULL,
    row_id uuid NOT NULL DEFAULT gen_random_uuid(),
    product_no integer,
    shelf text COLLATE "C" NOT NULL,
    item_id text COLLATE "C" NOT NULL,
    price numeric,
    facets text[] COLLATE "C"
) WITH (vacuum_truncate = FALSE);

CREATE UNIQUE INDEX new_shelves_by_popularity
ON recsys.new_shelves (shelf ASC, popularity DESC, item_id ASC, row_id ASC);
CREATE INDEX new_shelves_by_facet ON recsys.new_shelves USING gin (facets) WITH (gin_pending_list_limit = 512)
WHERE facets IS NOT NULL;
CREATE INDEX new_shelves_by_price ON recsys.new_shelves (price) WHERE price IS NOT NULL;
CREATE INDEX new_shelves_to_check ON recsys.new_shelves (row_id)
WHERE shelf = 'shop' AND product_no IS NULL AND popularity > 0;

ALTER TABLE recsys.new_shelves REPLICA IDENTITY USING INDEX new_shelves_by_popularity;

COMMENT ON TABLE recsys.new_shelves IS
'Internal: the best sellers of the shop, and of each category, tag, creator and word of a title.';

CREATE FUNCTION recsys.converted_key(path text) RETURNS text
LANGUAGE plpgsql STABLE STRICT
AS $$
BEGIN
    IF getdatabaseencoding() = 'UTF8' AND to_regcollation('pg_catalog."und-x-icu"') IS NOT NULL THEN
        path := normalize(lower(path COLLATE "und-x-icu"));
    END IF;
    RETURN btrim(regexp_replace(lower(lower(path COLLATE "C") COLLATE "default"), ' *> *', '>', 'g'), ' >') || '>';
END;
$$;

CREATE VIEW recsys.converted_shelves AS
SELECT
    xmin AS written_by, popularity, item_id, NULL::numeric AS price, NULL::text[] AS facets,
    CASE
        WHEN shelf ^@ 'category:' THEN left('category:' || recsys.converted_key(substr(shelf, 10)), 200)
        ELSE shelf
    END AS shelf
FROM recsys.shelves
WHERE shelf NOT IN ('shop', 'stock:available')
UNION ALL
SELECT items.xmin, product.popularity, product.product_id, price, ARRAY(
    SELECT left('category:' || coalesce(recsys.converted_key(nullif(category, '')), ''), 200)
    UNION ALL
    SELECT 'several' WHERE category LIKE '%,%'
    UNION ALL
    SELECT left('tag:' || unnest(tags), 200)
    UNION ALL
    SELECT left('under:' || array_to_string(levels[:generate_series(1, cardinality(levels) - 1)], '>') || '>', 200)
    FROM unnest(category || string_to_array(category, ',')) AS path,
        string_to_array(recsys.converted_key(path), '>') AS levels
), 'shop'
FROM recsys.items, recsys.product_of(item_id) AS product
WHERE coalesce(available, product.popularity > 0) AND is_charge IS NOT TRUE;

SELECT set_config('recsys.shelves_copied_at', pg_snapshot_xmin(pg_current_snapshot())::xid::text, TRUE);
INSERT INTO recsys.new_shelves (shelf, popularity, item_id, price, facets)
SELECT shelf, popularity, item_id, price, facets FROM recsys.converted_shelves
UNION
SELECT 'shop', product_popularity, product_id, NULL, '{category:}' FROM recsys.item_stats
WHERE buyers > 0 AND NOT EXISTS (SELECT FROM recsys.items WHERE items.item_id = item_stats.item_id)
ORDER BY 1, 2 DESC, 3;
SELECT gin_clean_pending_list('recsys.new_shelves_by_facet');
ANALYZE recsys.new_shelves, recsys._products, recsys._neighbours;

-- The model's inputs. A rebuild rewrites them. A refresh updates them, and subtracts a buyer's old chunks from
-- the sums without scanning purchases. No request reads them.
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

-- A long history or order is split into chunks. A chunk owns products[first_index:last_index], and repeats
-- pair_window products on each side, so that all pairs of an owned product are in one short array.
-- days holds each purchase's day number, or 0 if unknown. It is NULL unless there are several distinct days.
CREATE TABLE recsys._chunks (
    buyer bigint NOT NULL,
    chunk bigint NOT NULL,
    weight double precision NOT NULL,
    scope recsys._scope NOT NULL,
    first_index integer NOT NULL,
    last_index integer NOT NULL,
    is_guest boolean NOT NULL,
    products integer[] NOT NULL,
    interests double precision[],
    days integer[],
    PRIMARY KEY (scope, buyer, chunk)
) WITH (toast_tuple_target = 8160);

-- Compressing these would cost more time than reading them does.
ALTER TABLE recsys._chunks
ALTER products SET STORAGE EXTERNAL,
ALTER interests SET STORAGE EXTERNAL,
ALTER days SET STORAGE EXTERNAL;

COMMENT ON TABLE recsys._chunks IS 'Internal: each history and order, as product numbers in order. Buyers are hashes.';

CREATE TABLE recsys._norms (
    scope recsys._scope NOT NULL,
    product_no integer NOT NULL,
    squared_norm double precision NOT NULL,
    pair_count double precision NOT NULL,
    occurrences integer NOT NULL,
    PRIMARY KEY (scope, product_no)
);

COMMENT ON TABLE recsys._norms IS
'Internal: each product''s squared norm, weighted pair count, and number of histories or orders.';

CREATE TABLE recsys._dirty_products (
    product_no integer PRIMARY KEY,
    changes bigint NOT NULL
);

COMMENT ON TABLE recsys._dirty_products IS 'Internal: products with changes that their lists do not reflect yet.';

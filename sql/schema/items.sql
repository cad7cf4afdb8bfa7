CREATE TABLE recsys.items (
    item_id text COLLATE "C" PRIMARY KEY CHECK (octet_length(item_id) BETWEEN 1 AND 500),
    title text,
    category text,
    tags text[],
    creator text,
    group_id text COLLATE "C" CHECK (octet_length(group_id) BETWEEN 1 AND 500),
    price numeric CHECK (abs(price) < 'Infinity'),
    available boolean,
    url text,
    image_url text,
    is_charge boolean,
    other_categories text[]
);

CREATE INDEX items_by_group ON recsys.items (group_id) WHERE group_id IS NOT NULL;

CREATE INDEX items_that_are_charges ON recsys.items (item_id) WHERE is_charge;

COMMENT ON TABLE recsys.items IS 'The catalogue. Optional: it gives lists their titles, filters and stock.';
COMMENT ON COLUMN recsys.items.item_id IS 'The id that purchases and ratings use.';
COMMENT ON COLUMN recsys.items.title IS 'The name that shoppers see.';
COMMENT ON COLUMN recsys.items.category IS 'The product line.';
COMMENT ON COLUMN recsys.items.tags IS 'The subjects.';
COMMENT ON COLUMN recsys.items.creator IS 'The author or brand.';
COMMENT ON COLUMN recsys.items.group_id IS 'Shared by the variants of one product.';
COMMENT ON COLUMN recsys.items.price IS 'The price of one unit.';
COMMENT ON COLUMN recsys.items.available IS
'False hides the item at once. NULL hides it only while it is dormant; true never does.';
COMMENT ON COLUMN recsys.items.url IS 'The product page.';
COMMENT ON COLUMN recsys.items.image_url IS 'The product picture.';
COMMENT ON COLUMN recsys.items.is_charge IS
'True for postage, fees and the like: never shown, never learned from. The load sets it only where it is NULL.';
COMMENT ON COLUMN recsys.items.other_categories IS 'The further categories that it is in, each a path.';

-- row_id makes the key unique, so that a logical subscriber can store both its own row and the publisher's.
CREATE TABLE recsys._deleted_items (
    item_id text COLLATE "C" NOT NULL,
    group_id text COLLATE "C",
    row_id uuid NOT NULL DEFAULT gen_random_uuid(),
    fields jsonb,
    is_charge boolean,
    PRIMARY KEY (item_id, row_id)
) WITH (vacuum_truncate = FALSE);

CREATE INDEX deleted_items_by_group ON recsys._deleted_items (group_id) WHERE group_id IS NOT NULL;

CREATE INDEX deleted_items_that_are_charges ON recsys._deleted_items (item_id) WHERE is_charge;

COMMENT ON TABLE recsys._deleted_items IS 'Internal: items that have left the catalogue, and stay out of every list.';
COMMENT ON COLUMN recsys._deleted_items.fields IS 'The deleted row''s non-NULL columns, without item_id.';

-- Not an expression index on items, for which every writer would need EXECUTE on the tokenizer.
CREATE TABLE recsys._item_words (item_id text COLLATE "C" PRIMARY KEY, words tsvector NOT NULL)
WITH (vacuum_truncate = FALSE);

CREATE INDEX item_words_by_word ON recsys._item_words USING gin (words) WITH (gin_pending_list_limit = 512);

COMMENT ON TABLE recsys._item_words IS 'Internal: the words by which staff can find each item.';

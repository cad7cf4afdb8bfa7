-- noqa: disable=LT01
CREATE TYPE recsys.list_row AS (
    rank integer,
    item_id text,
    title text,
    score double precision,
    source text,
    because text[]
);

COMMENT ON TYPE recsys.list_row IS 'One row of any list.';
COMMENT ON COLUMN recsys.list_row.rank IS 'The position, from 1.';
COMMENT ON COLUMN recsys.list_row.item_id IS 'The item to show.';
COMMENT ON COLUMN recsys.list_row.title IS 'Its title, if items has one.';
COMMENT ON COLUMN recsys.list_row.score IS 'Comparable only among rows of one source.';
COMMENT ON COLUMN recsys.list_row.source IS 'Where the row came from.';
COMMENT ON COLUMN recsys.list_row.because IS 'Up to five items that led to it, the strongest first.';

CREATE TYPE recsys._seed AS (
    item_id text COLLATE "C",
    product_id text COLLATE "C",
    weight double precision
);

COMMENT ON TYPE recsys._seed IS
'Internal: an item that a list starts from, with its weight: from a history, a cart or the product page.';

CREATE TYPE recsys._candidate AS (
    item_id text COLLATE "C",
    product_no integer,
    score double precision
);

COMMENT ON TYPE recsys._candidate IS
'Internal: a product that a source proposes, identified by item_id or by product_no.';

CREATE TYPE recsys._contribution AS (
    seed_id text COLLATE "C",
    item_id text COLLATE "C",
    product_no integer,
    contribution double precision,
    source text
);

COMMENT ON TYPE recsys._contribution IS
'Internal: what one seed adds to one candidate''s score, and the source that it comes from.';

CREATE TYPE recsys._title AS (
    words text[] COLLATE "C",
    shares real[]
);

COMMENT ON TYPE recsys._title IS 'Internal: a title''s stemmed words, and each word''s share of the title''s weight.';

CREATE TYPE recsys._list_entry AS (
    candidate_index bigint,
    candidate_id text COLLATE "C",
    product_no integer,
    item_id text COLLATE "C",
    product text COLLATE "C",
    title text,
    category text COLLATE "C",
    score double precision,
    source text
);

COMMENT ON TYPE recsys._list_entry IS
'Internal: a candidate that has passed the filter, resolved to one of its variants.';

CREATE TYPE recsys._bonus AS (
    top double precision,
    products integer[],
    shares real[]
);

COMMENT ON TYPE recsys._bonus IS
'Internal: score bonuses for sorted product numbers. That of products[i] is top * shares[i].';

CREATE TYPE recsys._signals AS (
    votes double precision,
    taste double precision,
    buyers double precision,
    recent_buyers double precision,
    newest_buyers double precision,
    light_buyers double precision,
    close_neighbours double precision,
    usual_votes double precision
);

COMMENT ON TYPE recsys._signals IS 'Internal: a number for each signal: its value for one candidate, or its weight.';

CREATE TYPE recsys._customer_profile AS (
    liked integer[],
    embedding real[],
    embedding_norm double precision,
    rerank_size integer,
    rerank_depth integer
);

COMMENT ON TYPE recsys._customer_profile IS
'Internal: a customer''s liked products, their summed embedding, and the size of the rerank window.';

CREATE TYPE recsys._category_rule AS (
    category text COLLATE "C",
    rule_id bigint,
    factor double precision
);

COMMENT ON TYPE recsys._category_rule IS 'Internal: what a rule multiplies the scores in a category by.';

CREATE TYPE recsys._list_request AS (
    -- The arguments. Categories are normalized, and size includes the rows to skip.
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
    -- A method that overrides the list's own, and the two arguments that it needs unnormalized.
    method text,
    given_customer_id text,
    given_category text,
    -- The customer. An id in hidden excludes its variants too, and one in returned only itself.
    customer_ids text[],
    history recsys._seed[],
    older_history recsys._seed[],
    latest recsys._seed[],
    history_bonus recsys._bonus,
    gifts text[] COLLATE "C",
    hidden text[] COLLATE "C",
    returned text[] COLLATE "C",
    -- The settings, and flags that let a request skip unused features.
    momentum double precision,
    popular_blend double precision,
    next_weight double precision,
    beyond_chance boolean,
    borrowing double precision,
    variety double precision,
    hide_dormant boolean,
    is_tuned boolean,
    has_variants boolean,  -- Or deleted items.
    has_categories boolean,
    has_rules boolean,
    top_boost double precision,
    category_rules recsys._category_rule[],
    -- Intermediate results.
    seeds recsys._seed[],
    needed_facets text[] COLLATE "C",
    common_facets text[] COLLATE "C",
    open_facets text[] COLLATE "C",
    closed_facets text[] COLLATE "C",
    matches recsys._candidate[],
    has_all_matches boolean,
    list recsys._list_entry[]
);

COMMENT ON TYPE recsys._list_request IS
'Internal: the arguments, customer context and intermediate results of one call for a list.';

CREATE TYPE recsys._sample AS (
    product_no integer,
    squared_norm double precision,
    chunks tid[],
    indexes integer[],
    kinds "char"[]  -- noqa: RF06
);

COMMENT ON TYPE recsys._sample IS 'Internal: the sampled chunks that contain a product, and its index in each.';

CREATE TYPE recsys._pair AS (
    neighbour integer,
    score real,
    shared_customers integer
);

COMMENT ON TYPE recsys._pair IS 'Internal: one neighbour in a product''s list.';

CREATE TYPE recsys.reason AS (
    rank integer,
    item_id text,
    title text,
    score double precision,
    share double precision,
    similarity real,
    shared_customers integer
);

COMMENT ON TYPE recsys.reason IS 'One past item''s part in a recommendation.';
COMMENT ON COLUMN recsys.reason.rank IS 'The position, strongest first.';
COMMENT ON COLUMN recsys.reason.item_id IS 'The past item.';
COMMENT ON COLUMN recsys.reason.title IS 'Its title, if items has one.';
COMMENT ON COLUMN recsys.reason.score IS 'What it adds to the score in recommend. Negative for a dislike.';
COMMENT ON COLUMN recsys.reason.share IS 'Its score over the sum of the scores'' sizes.';
COMMENT ON COLUMN recsys.reason.similarity IS 'The pair''s score in similar_items.';
COMMENT ON COLUMN recsys.reason.shared_customers IS 'The customers behind that score.';

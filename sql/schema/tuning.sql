-- What `recsys tune` learns. All three tables are empty in a shop that has not been tuned.

CREATE TABLE recsys.ranking_weights (
    signal text PRIMARY KEY,
    weight double precision NOT NULL CHECK (weight BETWEEN -1000 AND 1000),
    meaning text,
    tuned_at timestamptz NOT NULL DEFAULT now()
) WITH (vacuum_truncate = FALSE);

COMMENT ON TABLE recsys.ranking_weights IS 'What orders the front of a personal list. Written by recsys tune --apply.';
COMMENT ON COLUMN recsys.ranking_weights.signal IS 'Something that is known of a customer and an item.';
COMMENT ON COLUMN recsys.ranking_weights.weight IS 'Above 0 if the signal moves an item up, and below 0 if down.';
COMMENT ON COLUMN recsys.ranking_weights.meaning IS 'What is true of an item for which the signal is high.';
COMMENT ON COLUMN recsys.ranking_weights.tuned_at IS 'When the weight last won its test.';

CREATE TABLE recsys._item_embeddings (
    item_id text COLLATE "C" PRIMARY KEY,
    min_shared integer NOT NULL,
    embedding real[] NOT NULL,
    erasure_checksum numeric,
    line_count bigint,
    counted_at timestamptz
);

COMMENT ON TABLE recsys._item_embeddings IS
'Internal: a vector of 64 dimensions for each item, from co-purchases and descriptions.';

CREATE TABLE recsys._product_features (
    product_no integer PRIMARY KEY,
    buyers real NOT NULL,
    recent_buyers real NOT NULL,
    newest_buyers real NOT NULL,
    light_buyers real NOT NULL,
    close_neighbours real NOT NULL,
    usual_votes real NOT NULL,
    embedding_norm real NOT NULL,
    product_id text COLLATE "C" NOT NULL,
    embedding real[] NOT NULL
) WITH (vacuum_truncate = FALSE);

CREATE INDEX product_features_by_id ON recsys._product_features (product_id);

COMMENT ON TABLE recsys._product_features IS
'Internal: the ranking signals that do not depend on the customer, with the product''s embedding.';

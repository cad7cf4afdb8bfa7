CREATE TABLE recsys._customer_vectors (
    customer_id text COLLATE "C" NOT NULL,
    item_id text COLLATE "C" NOT NULL,
    part text NOT NULL,
    interest double precision NOT NULL,
    item_weight double precision NOT NULL,
    component double precision NOT NULL,
    PRIMARY KEY (customer_id, item_id)
);

CREATE INDEX _customer_vectors_by_item ON recsys._customer_vectors (item_id);

COMMENT ON TABLE recsys._customer_vectors IS 'Internal: live_vectors, as store_customer_vectors last saw it.';

CREATE TABLE recsys.segment_members (
    customer_id text COLLATE "C" NOT NULL,
    segment text NOT NULL,
    PRIMARY KEY (customer_id, segment)
);

COMMENT ON TABLE recsys.segment_members IS
'Who is in which segment. Fill it with build_segments, or by hand and then call summarise_segments.';
COMMENT ON COLUMN recsys.segment_members.customer_id IS 'The customer.';
COMMENT ON COLUMN recsys.segment_members.segment IS 'The segment''s name.';

CREATE TABLE recsys._segment_items (
    segment text NOT NULL,
    item_id text COLLATE "C" NOT NULL,
    share double precision NOT NULL,
    item_weight double precision NOT NULL,
    component double precision NOT NULL,
    PRIMARY KEY (segment, item_id)
);

CREATE INDEX _segment_items_by_item ON recsys._segment_items (item_id);

COMMENT ON TABLE recsys._segment_items IS 'Internal: the vector that sums up each segment.';

CREATE UNLOGGED TABLE recsys._staged_features (
    customer_id text COLLATE "C" NOT NULL,
    feature text COLLATE "C" NOT NULL,
    component double precision NOT NULL
);

COMMENT ON TABLE recsys._staged_features IS
'Internal: the unit vectors being clustered, over items or reduced dimensions. Empty outside that transaction.';

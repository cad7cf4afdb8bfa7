-- A build's staging tables: shared by its connections, and empty between builds. They are unlogged, because a
-- crash loses only that build.
CREATE UNLOGGED TABLE recsys._staged_build (
    clock timestamptz,
    growth double precision NOT NULL DEFAULT 1
) WITH (autovacuum_enabled = FALSE);

COMMENT ON TABLE recsys._staged_build IS
'Internal: one row during a build. A crash empties it, which shows that the staged rows are lost.';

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

CREATE UNLOGGED TABLE recsys._staged_categories (
    scope recsys._scope NOT NULL,
    lift real NOT NULL,
    shared_customers integer NOT NULL,
    facet text COLLATE "C" NOT NULL,
    other_facet text COLLATE "C" NOT NULL
) WITH (autovacuum_enabled = FALSE);

COMMENT ON TABLE recsys._staged_categories IS 'Internal: the category pairs that a build has found.';

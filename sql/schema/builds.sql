CREATE TABLE recsys.builds (
    build_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind text NOT NULL CHECK (kind IN ('rebuild', 'refresh')),
    state text NOT NULL DEFAULT 'running' CHECK (state IN ('running', 'done', 'failed')),
    started_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    finished_at timestamptz,
    failed_at timestamptz,
    error text,
    reason text,
    engine text NOT NULL DEFAULT 'sql',
    forced boolean NOT NULL,
    stage text,
    stage_started_at timestamptz,
    timings jsonb NOT NULL DEFAULT '{}',
    settings jsonb NOT NULL,
    shop_clock timestamptz,
    changes bigint,
    interests bigint,
    customers bigint,
    guests bigint,
    items bigint,
    items_with_neighbours bigint,
    dormant_items bigint,
    pairs bigint,
    together_pairs bigint,
    error_code text
);

CREATE INDEX builds_that_are_rebuilds ON recsys.builds (build_id) WHERE kind = 'rebuild';

COMMENT ON TABLE recsys.builds IS 'One row per rebuild, and per refresh that had work to do.';
COMMENT ON COLUMN recsys.builds.build_id IS 'Rises with each run.';
COMMENT ON COLUMN recsys.builds.kind IS 'rebuild or refresh. A refresh that had to rebuild is a rebuild.';
COMMENT ON COLUMN recsys.builds.state IS 'running, done or failed. A run that was killed is marked by the next.';
COMMENT ON COLUMN recsys.builds.started_at IS 'When the run began.';
COMMENT ON COLUMN recsys.builds.finished_at IS 'When its model was published. NULL if it never was.';
COMMENT ON COLUMN recsys.builds.failed_at IS 'When it failed or, if it was killed, when its last stage began.';
COMMENT ON COLUMN recsys.builds.error IS 'Why it failed or, if it is done, why it could not tidy up.';
COMMENT ON COLUMN recsys.builds.reason IS 'Why a refresh had to rebuild.';
COMMENT ON COLUMN recsys.builds.engine IS 'What paired the items: sql, native or spark.';
COMMENT ON COLUMN recsys.builds.forced IS 'Whether it was allowed to publish a nearly empty model.';
COMMENT ON COLUMN recsys.builds.stage IS 'The stage that it is in, or failed in.';
COMMENT ON COLUMN recsys.builds.stage_started_at IS 'When that stage began.';
COMMENT ON COLUMN recsys.builds.timings IS 'The seconds that each stage took.';
COMMENT ON COLUMN recsys.builds.settings IS 'The settings that it used.';
COMMENT ON COLUMN recsys.builds.shop_clock IS 'The moment that ages count back from.';
COMMENT ON COLUMN recsys.builds.changes IS 'For a refresh, the written rows that it took in.';
COMMENT ON COLUMN recsys.builds.interests IS 'For a rebuild, the pairs of a buyer and an item that it learned from.';
COMMENT ON COLUMN recsys.builds.customers IS 'For a rebuild, the customers that it learned from.';
COMMENT ON COLUMN recsys.builds.guests IS 'For a rebuild, the guest orders that it learned from.';
COMMENT ON COLUMN recsys.builds.items IS 'Items whose lists it worked out.';
COMMENT ON COLUMN recsys.builds.items_with_neighbours IS 'Those that got a list.';
COMMENT ON COLUMN recsys.builds.dormant_items IS 'Those that were found to have stopped selling.';
COMMENT ON COLUMN recsys.builds.pairs IS 'Rows that it wrote to similar_items.';
COMMENT ON COLUMN recsys.builds.together_pairs IS 'Rows that it wrote to together_items.';
COMMENT ON COLUMN recsys.builds.error_code IS 'The SQLSTATE of its failure, if the server gave one.';

-- Clicks are kept on their impression, so that reports, merges, erasures and pruning have one table to read.
CREATE TABLE recsys.impressions (
    impression_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    shown_at timestamptz NOT NULL DEFAULT now() CHECK (isfinite(shown_at)),
    customer_id text COLLATE "C" CHECK (octet_length(customer_id) BETWEEN 1 AND 500),
    placement text COLLATE "C" NOT NULL CHECK (octet_length(placement) BETWEEN 1 AND 200),
    shown_to text COLLATE "C",
    clicked_at timestamptz[],
    clicked_item_ids text[] COLLATE "C",
    item_ids text[] COLLATE "C" NOT NULL CHECK (cardinality(item_ids) <= 10000),
    items smallint GENERATED ALWAYS AS (cardinality(item_ids)) STORED,
    clicks smallint GENERATED ALWAYS AS (coalesce(cardinality(clicked_at), 0)) STORED
) WITH (vacuum_truncate = FALSE, autovacuum_vacuum_insert_scale_factor = 0.02);

-- Reports count each customer's impressions from this index alone, so vacuum must come often.
CREATE INDEX impressions_by_customer ON recsys.impressions (customer_id, placement)
INCLUDE (shown_at, items, clicks, shown_to);
CREATE INDEX impressions_by_time ON recsys.impressions (shown_at);

COMMENT ON TABLE recsys.impressions IS 'One row for each list that was shown. Write it with record_impression.';
COMMENT ON COLUMN recsys.impressions.impression_id IS 'Generated. A click names it.';
COMMENT ON COLUMN recsys.impressions.shown_at IS 'When.';
COMMENT ON COLUMN recsys.impressions.customer_id IS 'The customer or visitor, if known. An email is in lower case.';
COMMENT ON COLUMN recsys.impressions.placement IS 'Where it was shown.';
COMMENT ON COLUMN recsys.impressions.shown_to IS 'After a merge, the id that they had then, which chose their arm.';
COMMENT ON COLUMN recsys.impressions.clicked_at IS 'When each item was first clicked.';
COMMENT ON COLUMN recsys.impressions.clicked_item_ids IS 'Those items, in the same order.';
COMMENT ON COLUMN recsys.impressions.item_ids IS 'What was shown. Empty for a control that gets no list.';
COMMENT ON COLUMN recsys.impressions.items IS 'Generated: how many were shown.';
COMMENT ON COLUMN recsys.impressions.clicks IS 'Generated: how many were clicked.';

CREATE TABLE recsys.experiments (
    name text COLLATE "C" PRIMARY KEY CHECK (octet_length(name) BETWEEN 1 AND 200),
    placement text COLLATE "C" NOT NULL CHECK (octet_length(placement) BETWEEN 1 AND 200),
    holdout double precision NOT NULL CHECK (holdout > 0 AND holdout < 1),
    control text NOT NULL,
    treatment text NOT NULL,
    started_at timestamptz NOT NULL CHECK (isfinite(started_at)),
    stopped_at timestamptz CHECK (isfinite(stopped_at))
);

CREATE UNIQUE INDEX one_running_experiment_for_each_placement ON recsys.experiments (placement)
WHERE stopped_at IS NULL;

COMMENT ON TABLE recsys.experiments IS 'One row for each experiment. Write it with start_experiment.';
COMMENT ON COLUMN recsys.experiments.name IS 'Its name, which also seeds the split.';
COMMENT ON COLUMN recsys.experiments.placement IS 'The lists that it chooses the method of.';
COMMENT ON COLUMN recsys.experiments.holdout IS 'The share of customers in the control arm.';
COMMENT ON COLUMN recsys.experiments.control IS 'Their method, or none.';
COMMENT ON COLUMN recsys.experiments.treatment IS 'Everyone else''s.';
COMMENT ON COLUMN recsys.experiments.started_at IS 'When it began.';
COMMENT ON COLUMN recsys.experiments.stopped_at IS 'When it ended. NULL while it runs.';

CREATE TABLE recsys._experiment_snapshots (
    name text COLLATE "C" REFERENCES recsys.experiments ON DELETE CASCADE,
    looked_at timestamptz,
    is_final boolean NOT NULL,
    results jsonb NOT NULL,
    PRIMARY KEY (name, looked_at)
);

COMMENT ON TABLE recsys._experiment_snapshots IS 'Internal: an experiment''s results at earlier points in time.';

CREATE TYPE recsys.experiment_result AS (
    metric text,
    control double precision,
    treatment double precision,
    lift double precision,
    lift_low double precision,
    lift_high double precision,
    verdict text,
    outcome text,
    days_needed integer,
    control_customers bigint,
    treatment_customers bigint,
    left_out bigint,
    control_observed double precision,
    treatment_observed double precision
);

COMMENT ON TYPE recsys.experiment_result IS 'One measure of an experiment.';
COMMENT ON COLUMN recsys.experiment_result.metric IS 'click_through, conversion or revenue.';
COMMENT ON COLUMN recsys.experiment_result.control IS 'The control''s mean. For revenue it is adjusted.';
COMMENT ON COLUMN recsys.experiment_result.treatment IS 'The treatment''s.';
COMMENT ON COLUMN recsys.experiment_result.lift IS 'Relative: 0.4 is 40% more.';
COMMENT ON COLUMN recsys.experiment_result.lift_low IS 'The low end of a 95% interval that may be looked at every day.';
COMMENT ON COLUMN recsys.experiment_result.lift_high IS 'Its high end.';
COMMENT ON COLUMN recsys.experiment_result.verdict IS 'What to make of it, in a sentence.';
COMMENT ON COLUMN recsys.experiment_result.outcome IS 'better, worse, undecided, too_early, broken_split or missing.';
COMMENT ON COLUMN recsys.experiment_result.days_needed IS 'About how much longer it needs, at its pace so far.';
COMMENT ON COLUMN recsys.experiment_result.control_customers IS 'The customers who count in the control.';
COMMENT ON COLUMN recsys.experiment_result.treatment_customers IS 'Those in the treatment.';
COMMENT ON COLUMN recsys.experiment_result.left_out IS 'Those left out for having been seen under several ids.';
COMMENT ON COLUMN recsys.experiment_result.control_observed IS 'The control''s plain mean.';
COMMENT ON COLUMN recsys.experiment_result.treatment_observed IS 'The treatment''s.';

CREATE TYPE recsys._arm_sums AS (
    customers bigint,
    events bigint,
    observed double precision,
    y double precision,
    x double precision,
    yy double precision,
    xx double precision,
    xy double precision
);

COMMENT ON TYPE recsys._arm_sums IS
'Internal: sums over an arm''s customers of a measure y, of its denominator or predictor x, and of their products.';

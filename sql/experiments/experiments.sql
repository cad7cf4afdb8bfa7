-- The length prefix keeps the input unambiguous, so that the assignments of two experiments are independent.
CREATE OR REPLACE FUNCTION recsys._compute_assignment_hash(name text, customer_id text)
RETURNS double precision
LANGUAGE sql STABLE PARALLEL SAFE
RETURN ('x' || encode(substr(sha256(convert_to(length(name) || ':' || name || customer_id, 'UTF8')), 1, 4), 'hex'))
::bit(32)::bigint / 4294967296::double precision;

COMMENT ON FUNCTION recsys._compute_assignment_hash IS 'Internal: hashes name and customer_id to [0, 1).';

CREATE OR REPLACE FUNCTION recsys._get_experiment(name text)
RETURNS recsys.experiments
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    experiment recsys.experiments := (SELECT experiments FROM recsys.experiments WHERE experiments.name = $1);
BEGIN
    PERFORM recsys._require(experiment.name IS NOT NULL, format('There is no experiment %L.', name));
    RETURN experiment;
END;
$$;

COMMENT ON FUNCTION recsys._get_experiment IS 'Internal: returns the experiment name, or raises an error.';

CREATE OR REPLACE FUNCTION recsys.arm(name text, customer_id anycompatible)
RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    normalized_id text := recsys._normalize_customer_id(customer_id::text);
    assignment_hash double precision := recsys._compute_assignment_hash(name, normalized_id);
BEGIN
    RETURN CASE WHEN assignment_hash < (recsys._get_experiment(name)).holdout THEN 'control' ELSE 'treatment' END;
END;
$$;

COMMENT ON FUNCTION recsys.arm IS 'Returns the fixed arm of customer_id in the experiment name: control or treatment.';

CREATE OR REPLACE FUNCTION recsys._get_placement_method(placement_name text, customer_id text)
RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
BEGIN
    RETURN (
        SELECT CASE recsys.arm(name, customer_id) WHEN 'control' THEN control ELSE treatment END
        FROM recsys.experiments WHERE placement = placement_name AND stopped_at IS NULL AND started_at <= now()
    );
END;
$$;

COMMENT ON FUNCTION recsys._get_placement_method IS 'Internal: returns the method of customer_id''s arm, or NULL.';

CREATE OR REPLACE FUNCTION recsys.start_experiment(
    name text, placement text, holdout double precision DEFAULT 0.1, control text DEFAULT 'popular',
    treatment text DEFAULT 'item_to_item', started_at timestamptz DEFAULT now()
)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    other recsys.experiments;
BEGIN
    started_at := coalesce(started_at, now());
    PERFORM
        recsys._require(name <> '' AND placement <> '', 'name and placement must not be NULL or empty.'),
        recsys._require(holdout > 0 AND holdout < 1, format('holdout must be between 0 and 1, got %s.', holdout)),
        recsys._require_method('control', control), recsys._require_method('treatment', treatment);

    SELECT * INTO other FROM recsys.experiments AS existing
    WHERE existing.name = start_experiment.name
        OR (
            existing.placement = start_experiment.placement
            AND (stopped_at <= start_experiment.started_at OR stopped_at = existing.started_at) IS NOT TRUE
        );
    PERFORM recsys._require(NOT FOUND, CASE
        WHEN other.name = name THEN format('There is an experiment %L already. Choose a new name.', name)
        WHEN other.stopped_at IS NULL THEN
            format('The experiment %L is running at %L. Stop it first.', other.name, placement)
        ELSE format('The experiment %L ran at %L until %s. Start after that.', other.name, placement, other.stopped_at)
    END);
    INSERT INTO recsys.experiments (name, placement, holdout, control, treatment, started_at)
    VALUES (name, placement, holdout, control, treatment, started_at);
END;
$$;

COMMENT ON FUNCTION recsys.start_experiment IS
'Starts the experiment name at placement, from started_at. The fraction holdout of customers gets the method '
'control, and the rest get the method treatment.';

CREATE OR REPLACE FUNCTION recsys.stop_experiment(name text)
RETURNS void
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT recsys._get_experiment(name);
    UPDATE recsys.experiments SET stopped_at = greatest(now(), started_at)
    WHERE name = $1 AND stopped_at IS NULL;
$$;

COMMENT ON FUNCTION recsys.stop_experiment IS 'Ends the experiment name. Its placement reverts to the usual method.';

CALL recsys._allow('{analyst, app}', 'SELECT', '{experiments}');
CALL recsys._allow('{app}', 'INSERT', '{experiments}');
CALL recsys._allow('{app}', 'UPDATE', '{experiments}');
CALL recsys._allow('{app}', 'EXECUTE', '{start_experiment, stop_experiment}');

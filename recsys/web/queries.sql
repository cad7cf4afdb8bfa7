-- Queries for the overview and experiment pages, and the health check.

-- name: get_status
SELECT *, pg_relation_size('recsys.purchases') > 100000000 AS is_estimated FROM recsys.status(sample => 40);

-- name: list_problems
SELECT * FROM recsys.problems();

-- name: list_bundles
SELECT * FROM recsys.bundles(5);

-- name: list_builds
SELECT kind, state, started_at, finished_at, error, items, date_part('epoch', finished_at - started_at) AS seconds
FROM recsys.builds
WHERE kind = 'rebuild' OR NOT %(only_rebuilds)s
ORDER BY build_id DESC
LIMIT %(max_count)s;

-- name: ping
SELECT version_num FROM recsys.alembic_version;

-- name: list_experiments
SELECT
    *, recsys._describe_method(control) AS control_label, recsys._describe_method(treatment) AS treatment_label,
    date_part('epoch', least(stopped_at, now()) - started_at) / 86400 AS day_count
FROM recsys.experiments
WHERE name = coalesce(%(name)s, name)
ORDER BY started_at DESC, name ASC;

-- name: list_funnels
SELECT * FROM recsys.placement_report();

-- name: list_placement_revenue
SELECT * FROM recsys.placement_revenue();

-- name: list_experiment_results
SELECT * FROM recsys.experiment_results(%(name)s);

-- name: list_experiment_revenue
SELECT * FROM recsys.experiment_revenue(%(name)s);

-- name: list_experiment_history
SELECT snapshots.*, date_part('epoch', snapshots.looked_at - experiments.started_at) / 86400 AS day
FROM recsys.experiments, recsys.experiment_history(experiments.name) AS snapshots
WHERE experiments.name = %(name)s  -- noqa: RF02
ORDER BY snapshots.looked_at;

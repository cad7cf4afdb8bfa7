-- An experiment's impressions are all deleted together, after its final results have been stored.
CREATE OR REPLACE FUNCTION recsys._prune_impressions(retention interval)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    -- Relative to the newest data and not to now(), so that a historical data set is not pruned entirely.
    cutoff timestamptz := greatest(
        recsys._get_model_clock(), (SELECT max(shown_at) FROM recsys.impressions WHERE shown_at <= now())
    ) - retention;
BEGIN
    -- Snapshots cache the results for experiment_history. The latest is recomputed, to include late orders.
    WITH snapshots AS MATERIALIZED (
        SELECT name, as_of, (as_of = stopped_at AND stopped_at < cutoff) IS TRUE AS is_final,
            (SELECT jsonb_agg(result) FROM recsys._compute_interim_results(experiments, as_of) AS result) AS results
        FROM recsys.experiments
        CROSS JOIN LATERAL (
            SELECT max(looked_at) AS latest_at, bool_or(is_final) AS is_pruned FROM recsys._experiment_snapshots
            WHERE name = experiments.name
        ) AS stored
        CROSS JOIN LATERAL (
            SELECT * FROM recsys._list_snapshot_times(experiments) UNION ALL SELECT stopped_at
        ) AS times (as_of)
        WHERE is_pruned IS NOT TRUE AND as_of >= coalesce(latest_at, '-infinity')
    )

    INSERT INTO recsys._experiment_snapshots (name, looked_at, is_final, results)
    SELECT * FROM snapshots WHERE results @? '$[*] ? (@.control_customers + @.treatment_customers > 0)'
    ON CONFLICT (name, looked_at) DO UPDATE SET is_final = excluded.is_final, results = excluded.results;

    DELETE FROM recsys.impressions
    WHERE impression_id IN (
        SELECT impression_id FROM recsys.impressions AS expired
        WHERE shown_at < cutoff AND NOT EXISTS (
            SELECT FROM recsys.experiments
            WHERE placement = expired.placement AND started_at <= shown_at AND (stopped_at < cutoff) IS NOT TRUE
        )
        FOR UPDATE SKIP LOCKED
    );
END;
$$;

COMMENT ON FUNCTION recsys._prune_impressions IS 'Internal: stores snapshots, and deletes impressions past retention.';

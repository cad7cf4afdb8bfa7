-- Each row is an experiment_result with one more key, currency_totals. Snapshots store the same rows.
CREATE OR REPLACE FUNCTION recsys._compute_interim_results(experiment recsys.experiments, until timestamptz)
RETURNS SETOF jsonb
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    totals record;
    result recsys.experiment_result;
    customer_count bigint;
    size_ratio double precision;  -- The required sample size divided by the current one.
BEGIN
    FOR totals IN
        SELECT
            metric, (array_agg(sums) FILTER (WHERE is_control))[1] AS control,
            (array_agg(sums) FILTER (WHERE NOT is_control))[1] AS treatment,
            sum((sums).customers) FILTER (WHERE is_control IS NULL) AS left_out,
            coalesce(sum((sums).events) FILTER (WHERE is_control IS NOT NULL), 0) AS events,
            (sum(priced_count) >= 0.95 * sum(line_count) AND sum(priced_count) > 0) IS TRUE AS has_amounts,
            coalesce(sum(line_count), 0) AS line_count, (array_agg(currency_totals))[1] AS currency_totals,
            date_part('epoch', max(last_exposed_at) - experiment.started_at) / 86400 AS days
        FROM unnest('{click_through, conversion, revenue}'::text[]) AS metric
        LEFT JOIN recsys._aggregate_arms(experiment, until) USING (metric)
        GROUP BY metric
        ORDER BY metric COLLATE "C"
    LOOP
        result := recsys._compare_arms(totals.metric, totals.control, totals.treatment);
        IF totals.metric = 'revenue' AND NOT totals.has_amounts THEN
            result := recsys._compare_arms(totals.metric, NULL, NULL);
            totals.currency_totals := '[]';
        ELSIF jsonb_array_length(totals.currency_totals) > 1 THEN
            -- Means of weighted amounts are in no currency. Only their ratio is reported.
            result.control := NULL;
            result.treatment := NULL;
            result.control_observed := NULL;
            result.treatment_observed := NULL;
        END IF;
        result.control_customers := coalesce((totals.control).customers, 0);
        result.treatment_customers := coalesce((totals.treatment).customers, 0);
        result.left_out := coalesce(totals.left_out, 0);
        customer_count := result.control_customers + result.treatment_customers;
        -- The interval is reliable only once 20 customers with a purchase or click are expected in the smaller arm.
        size_ratio := 20 / (greatest(totals.events, 1) * least(experiment.holdout, 1 - experiment.holdout));

        result.outcome := CASE
            -- Sample ratio mismatch: a chi-square test at p < 0.001, which needs an expected count of 5 in each arm.
            WHEN (result.control_customers - customer_count * experiment.holdout) ^ 2
                > 10.828 * customer_count * experiment.holdout * (1 - experiment.holdout)
                AND customer_count * least(experiment.holdout, 1 - experiment.holdout) >= 5 THEN 'broken_split'
            WHEN totals.metric = 'revenue' AND NOT totals.has_amounts AND totals.line_count > 0 THEN 'missing'
            WHEN totals.metric = 'click_through' AND 'none' IN (experiment.control, experiment.treatment) THEN 'missing'
            WHEN size_ratio > 1 THEN 'too_early'
            -- One arm has under 5 events where at least 20 were expected, which is significant without an interval.
            WHEN result.lift_low IS NULL THEN
                CASE WHEN (totals.control).events < (totals.treatment).events THEN 'better' ELSE 'worse' END
            WHEN result.lift_low > 0 THEN 'better'
            WHEN result.lift_high < 0 THEN 'worse'
            ELSE 'undecided'
        END;

        IF result.outcome IN ('too_early', 'undecided') AND experiment.stopped_at IS NULL AND customer_count > 0 THEN
            -- Extrapolates until the half-width equals the current lift, or 0.05 if that is larger.
            size_ratio := greatest(
                size_ratio, coalesce(((result.lift - result.lift_low) / greatest(abs(result.lift), 0.05)) ^ 2, 2)
            );
            result.days_needed := nullif(ceil(least(greatest(size_ratio - 1, 0) * greatest(totals.days, 1), 9999)), 0);
        END IF;
        result.verdict := recsys._format_verdict(result, experiment);
        RETURN NEXT to_jsonb(result) || jsonb_build_object('currency_totals', totals.currency_totals);
    END LOOP;
END;
$$;

COMMENT ON FUNCTION recsys._compute_interim_results IS 'Internal: computes each metric of experiment up to until.';

CREATE OR REPLACE FUNCTION recsys._get_results(name text, until timestamptz)
RETURNS jsonb
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    experiment recsys.experiments := recsys._get_experiment(name);
    -- The 24 hour margin includes timestamps that were stored in the wrong time zone.
    as_of timestamptz := least(until, experiment.stopped_at, now() + interval '24 hours');
    -- After the impressions have been pruned, only the snapshots remain.
    stored jsonb := (
        SELECT results
        FROM (
            SELECT *, bool_or(is_final) OVER () AS is_pruned FROM recsys._experiment_snapshots AS snapshots
            WHERE snapshots.name = experiment.name
        ) AS snapshots
        WHERE looked_at = until OR (is_pruned AND looked_at <= as_of)
        ORDER BY looked_at DESC
        LIMIT 1
    );
BEGIN
    RETURN coalesce(
        stored, (SELECT jsonb_agg(result) FROM recsys._compute_interim_results(experiment, as_of) AS result)
    );
END;
$$;

COMMENT ON FUNCTION recsys._get_results IS 'Internal: returns the stored or computed results of name up to until.';

CREATE OR REPLACE FUNCTION recsys.experiment_results(name text, until timestamptz DEFAULT NULL)
RETURNS SETOF recsys.experiment_result
LANGUAGE sql STABLE ROWS 3
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM jsonb_populate_recordset(NULL::recsys.experiment_result, recsys._get_results(name, until))
$$;

COMMENT ON FUNCTION recsys.experiment_results IS
'Returns the click-through, conversion and revenue of the experiment name, each with a lift, a confidence '
'interval and a verdict. Data after until is ignored.';

CREATE OR REPLACE FUNCTION recsys.experiment_revenue(name text, until timestamptz DEFAULT NULL)
RETURNS TABLE (
    currency text, control_total numeric, treatment_total numeric, control_observed double precision,
    treatment_observed double precision
)
LANGUAGE sql STABLE ROWS 3
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT currency, control_total, treatment_total, control_total::float8 / nullif(control_customers, 0),
        treatment_total::float8 / nullif(treatment_customers, 0)
    FROM jsonb_to_recordset(recsys._get_results(name, until)) AS result (
        metric text, control_customers bigint, treatment_customers bigint, control_observed float8,
        treatment_observed float8, currency_totals jsonb
    )
    -- A snapshot from revision 0002 has no currency_totals.
    CROSS JOIN LATERAL jsonb_to_recordset(coalesce(currency_totals, jsonb_build_array(jsonb_build_object(
        'control_total', coalesce(control_observed * control_customers, 0)::numeric,
        'treatment_total', coalesce(treatment_observed * treatment_customers, 0)::numeric
    )))) AS totals (currency text, control_total numeric, treatment_total numeric)
    WHERE metric = 'revenue' AND control_total + treatment_total > 0
    ORDER BY currency
$$;

COMMENT ON FUNCTION recsys.experiment_revenue IS
'Returns each arm''s revenue in the experiment name, in total and per customer, with a row for each currency.';

CREATE OR REPLACE FUNCTION recsys._list_snapshot_times(experiment recsys.experiments)
RETURNS SETOF timestamptz
LANGUAGE sql STABLE
AS $$
    SELECT experiment.started_at + day * interval '24 hours'
    FROM ceil(date_part('epoch', least(experiment.stopped_at, now()) - experiment.started_at) / 86400) AS span (days),
        generate_series(1, days::integer - 1) AS day
    WHERE day <= 14 OR day % (7 * ceil(days / 100)::integer) = 0 OR day = days - 1
$$;

COMMENT ON FUNCTION recsys._list_snapshot_times IS 'Internal: returns the interim analysis times of experiment.';

CREATE OR REPLACE FUNCTION recsys.experiment_history(name text)
RETURNS TABLE (
    looked_at timestamptz, metric text, lift double precision, lift_low double precision, lift_high double precision,
    outcome text
)
LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
    WITH stored AS (SELECT looked_at FROM recsys._experiment_snapshots WHERE name = $1)
    SELECT as_of, metric, lift, lift_low, lift_high, outcome
    FROM (
        TABLE stored
        UNION ALL
        -- Until a rebuild stores the first snapshot, the results are computed on demand.
        SELECT * FROM recsys._list_snapshot_times(recsys._get_experiment($1)) WHERE NOT EXISTS (TABLE stored)
    ) AS snapshots (as_of), recsys.experiment_results($1, as_of)
    ORDER BY as_of, metric
$$;

COMMENT ON FUNCTION recsys.experiment_history IS 'Returns the experiment name''s lifts and intervals on earlier days.';

CALL recsys._allow('{analyst, app}', 'SELECT', '{_experiment_snapshots}');

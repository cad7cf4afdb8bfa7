CREATE OR REPLACE FUNCTION recsys._format_percent(fraction double precision)
RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN round(abs(100 * fraction)::numeric, CASE WHEN abs(fraction) < 0.0195 THEN 1 ELSE 0 END)::text || '%';

COMMENT ON FUNCTION recsys._format_percent IS 'Internal: formats the absolute value of fraction as a percentage.';

CREATE OR REPLACE FUNCTION recsys._describe_method(method text)
RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE method
    WHEN 'item_to_item' THEN 'recommendations' WHEN 'popular' THEN 'best sellers' WHEN 'none' THEN 'no list'
    WHEN 'untuned' THEN 'untuned recommendations' ELSE 'the method ' || method
END;

COMMENT ON FUNCTION recsys._describe_method IS 'Internal: returns the label of method for shop staff.';

CREATE OR REPLACE FUNCTION recsys._format_verdict(result recsys.experiment_result, experiment recsys.experiments)
RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    metric_label text := CASE result.metric
        WHEN 'click_through' THEN 'the click rate' WHEN 'conversion' THEN 'the share of customers who buy'
        ELSE 'revenue per customer'
    END;
    comparison text := format(
        'with %s than with %s',
        recsys._describe_method(experiment.treatment), recsys._describe_method(experiment.control)
    );
    time_needed text := CASE
        WHEN result.days_needed > 365 THEN ', and at this pace it needs over a year more'
        WHEN result.days_needed = 1 THEN ', and it needs about a day more'
        ELSE ', and it needs about ' || result.days_needed || ' more days'
    END;
    customer_count bigint := result.control_customers + result.treatment_customers;
    sentence text;
BEGIN
    sentence := CASE
        WHEN result.outcome IN ('better', 'worse') AND result.lift_low IS NULL THEN format(
            '%s is far %s %s, and next to nothing on one side', metric_label,
            CASE result.outcome WHEN 'better' THEN 'higher' ELSE 'lower' END, comparison
        )
        WHEN result.outcome = 'better' THEN format(
            '%s is %s higher %s (between %s and %s)', metric_label, recsys._format_percent(result.lift), comparison,
            recsys._format_percent(result.lift_low), recsys._format_percent(result.lift_high)
        )
        WHEN result.outcome = 'worse' THEN format(
            '%s is %s lower %s (between %s and %s)', metric_label, recsys._format_percent(result.lift), comparison,
            recsys._format_percent(result.lift_high), recsys._format_percent(greatest(result.lift_low, -1))
        )
        WHEN result.outcome = 'undecided' THEN format(
            'there is no clear difference: %s may be from %s lower to %s higher %s%s', metric_label,
            recsys._format_percent(greatest(result.lift_low, -1)), recsys._format_percent(result.lift_high),
            comparison, time_needed
        )
        WHEN result.outcome = 'too_early' THEN
            format('there is too little data to judge %s%s', metric_label, time_needed)
        WHEN result.outcome = 'broken_split' THEN format(
            'the split is broken, so nothing can be concluded: %s of customers are in the control where %s should be, '
            'as when only one side''s impressions are recorded',
            recsys._format_percent(result.control_customers::float8 / customer_count),
            recsys._format_percent(experiment.holdout)
        )
        WHEN result.metric = 'revenue' THEN 'revenue is missing, because too few purchases have an amount'
        ELSE 'clicks can''t be compared, because one side gets no list'
    END;
    RETURN overlay(sentence PLACING upper(left(sentence, 1) COLLATE "C") FROM 1) || '.';
END;
$$;

COMMENT ON FUNCTION recsys._format_verdict IS 'Internal: formats result as one sentence for shop staff.';

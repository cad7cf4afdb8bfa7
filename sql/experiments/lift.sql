-- Computes the lift and its confidence interval from the sums of two arms. docs/measuring.md has the formulas.

CREATE OR REPLACE FUNCTION recsys._compute_mean_variance(arm recsys._arm_sums, slope double precision)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN greatest(
    (arm).yy - 2 * slope * (arm).xy + slope ^ 2 * (arm).xx - ((arm).y - slope * (arm).x) ^ 2 / (arm).customers, 0
) / nullif((arm).customers - 1, 0) / (arm).customers;

COMMENT ON FUNCTION recsys._compute_mean_variance IS 'Internal: returns the variance of arm''s mean of y - slope * x.';

-- If is_ratio, the mean is sum(y) / sum(x). Otherwise it is adjusted for the covariate x, earlier spending (CUPED).
CREATE OR REPLACE FUNCTION recsys._estimate_mean(
    arm recsys._arm_sums, is_ratio boolean, slope double precision, mean_x double precision,
    OUT mean double precision, OUT variance double precision
)
LANGUAGE sql IMMUTABLE PARALLEL SAFE
AS $$
    SELECT ratio, recsys._compute_mean_variance(arm, ratio) / (nullif(arm.x, 0) / arm.customers) ^ 2
    FROM (SELECT arm.y / nullif(arm.x, 0)) AS totals (ratio) WHERE is_ratio
    UNION ALL
    SELECT (arm.y - slope * arm.x) / arm.customers + slope * mean_x, recsys._compute_mean_variance(arm, slope)
    WHERE NOT is_ratio
$$;

COMMENT ON FUNCTION recsys._estimate_mean IS 'Internal: returns the estimated mean of arm, and its variance.';

-- A confidence sequence (Waudby-Smith et al., arXiv 2103.06476), at its narrowest near 5,000 customers.
CREATE OR REPLACE FUNCTION recsys._compute_critical_value(customer_count bigint)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
AS $$
    SELECT sqrt(2 * (size + 1) * ln(sqrt(size + 1) / 0.05) / size)
    FROM (SELECT customer_count::float8 * (-2 * ln(0.05) + ln(1 - 2 * ln(0.05))) / 5000) AS scaled (size)
$$;

COMMENT ON FUNCTION recsys._compute_critical_value IS 'Internal: returns the CI half-width in standard errors.';

CREATE OR REPLACE FUNCTION recsys._compare_arms(metric text, control recsys._arm_sums, treatment recsys._arm_sums)
RETURNS recsys.experiment_result
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
AS $$
DECLARE
    n bigint := control.customers + treatment.customers;
    mean_x double precision := coalesce((control.x + treatment.x) / n, 0);
    sum_squares_x double precision := control.xx + treatment.xx - n * mean_x ^ 2;
    -- With fewer than 50 buyers the slope would overfit.
    slope double precision := CASE
        WHEN metric = 'revenue' AND control.events + treatment.events >= 50
            AND sum_squares_x > 1e-9 * (control.xx + treatment.xx)
            THEN (control.xy + treatment.xy - mean_x * (control.y + treatment.y)) / sum_squares_x
        ELSE 0
    END;
    control_estimate record := recsys._estimate_mean(control, metric = 'click_through', slope, mean_x);
    treatment_estimate record := recsys._estimate_mean(treatment, metric = 'click_through', slope, mean_x);
    result recsys.experiment_result;
    half_width double precision;
BEGIN
    result.metric := metric;
    result.control := control_estimate.mean;
    result.treatment := treatment_estimate.mean;
    result.control_observed := control.observed;
    result.treatment_observed := treatment.observed;
    IF control_estimate.mean > 0 THEN
        result.lift := treatment_estimate.mean / control_estimate.mean - 1;
    END IF;
    IF control_estimate.mean > 0 AND least(control.events, treatment.events) >= 5 THEN
        half_width := recsys._compute_critical_value(n) / control_estimate.mean * sqrt(
            treatment_estimate.variance + control_estimate.variance * (1 + result.lift) ^ 2
            -- Both means share the error of mean_x.
            + (result.lift * slope) ^ 2 * greatest(sum_squares_x, 0) / (n - 1) / n
        );
        result.lift_low := result.lift - half_width;
        -- The standard error shrinks with the ratio, so a negative lift takes its upper bound on the log scale.
        result.lift_high := CASE
            WHEN result.lift < 0 AND result.lift > -1
                THEN (1 + result.lift) * exp(least(half_width / (1 + result.lift), 20)) - 1
            ELSE result.lift + half_width
        END;
    END IF;
    RETURN result;
END;
$$;

COMMENT ON FUNCTION recsys._compare_arms IS 'Internal: returns the lift of treatment over control, with its interval.';

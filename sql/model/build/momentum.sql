-- Momentum: how a product's recent sales compare with its all-time share. Step 6 stores the inputs.

-- noise is the sampling variance of a product's recent buyers, per buyer. The squared error beyond noise and its
-- standard error is real change. The less change there is, the more momentum_prior shrinks each momentum towards 1.
CREATE OR REPLACE FUNCTION recsys._estimate_trend_priors(totals recsys._model_stats)
RETURNS TABLE (sales_noise double precision, momentum_prior double precision, min_trend_significance double precision)
LANGUAGE sql STABLE
AS $$
    SELECT noise, greatest(noise / greatest(
        (squared_error - noise * (totals.recent + sqrt(2 * scale + totals.recent))) / scale, 0.001
    ), 1), ln(item_count) + 2
    FROM (
        SELECT greatest(sum(recent_squared) / totals.recent - totals.recent / totals.dated_buyers, 0.05) AS noise,
            sum((recent - expected) ^ 2) AS squared_error, sum(expected ^ 2) AS scale, count(*) AS item_count
        FROM (
            SELECT sum(recent) AS recent, sum(recent_squared) AS recent_squared,
                sum(dated_buyers) * totals.recent / totals.dated_buyers AS expected
            FROM recsys._staged_sales
            GROUP BY item_id
        ) AS item
    ) AS sums
$$;

COMMENT ON FUNCTION recsys._estimate_trend_priors IS 'Internal: estimates the trend priors from _staged_sales.';

CREATE OR REPLACE FUNCTION recsys._compute_log_likelihood_ratio(observed double precision, expected double precision)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN observed > expected THEN observed * ln(observed / expected) - observed + expected ELSE 0 END;

COMMENT ON FUNCTION recsys._compute_log_likelihood_ratio IS
'Internal: about -ln of the probability that a Poisson count with mean expected reaches observed.';

-- It counts first purchases, because the latest purchases of a regularly repurchased product are always recent.
CREATE OR REPLACE FUNCTION recsys._compute_trend_significance(
    recent_and_new double precision, dated_buyers bigint, totals recsys._model_stats
)
RETURNS real
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
AS $$
DECLARE
    expected double precision := dated_buyers * totals.recent_and_new / greatest(totals.dated_buyers, 1);
    score double precision;
BEGIN
    -- The second bound is for a short sales history, where all buyers are recent and 1.5 * expected is unreachable.
    IF expected > 0 AND recent_and_new > least(1.5 * expected, (expected + dated_buyers * totals.growth) / 2) THEN
        score := recsys._compute_log_likelihood_ratio(recent_and_new, expected) / totals.growth / totals.sales_noise;
    END IF;
    RETURN CASE WHEN score > totals.min_trend_significance THEN score END;
END;
$$;

COMMENT ON FUNCTION recsys._compute_trend_significance IS
'Internal: the log-likelihood ratio of a product''s new buyers, or NULL up to min_trend_significance.';

CREATE OR REPLACE FUNCTION recsys._compute_momentum(
    recent double precision, dated_buyers bigint, trend_significance real, totals recsys._model_stats
)
RETURNS real
LANGUAGE sql IMMUTABLE PARALLEL SAFE
AS $$
    SELECT 1 + (recent - dated_buyers * totals.recent / greatest(totals.dated_buyers, 1)) / (
        dated_buyers * totals.recent / greatest(totals.dated_buyers, 1)
        -- A significant trend gets the weakest prior, so that it shows even where all other sales are steady.
        + totals.growth * CASE WHEN trend_significance IS NULL THEN totals.momentum_prior ELSE 1 END
    )
$$;

COMMENT ON FUNCTION recsys._compute_momentum IS 'Internal: recent over expected buyers, shrunk towards 1 by the prior.';

CREATE OR REPLACE FUNCTION recsys._compute_trend(
    product recsys._product_stats, totals recsys._model_stats, config recsys.settings
)
RETURNS real
LANGUAGE sql IMMUTABLE PARALLEL SAFE
AS $$
    SELECT recsys._compute_momentum(product.recent, product.dated_buyers, product.trend_significance, totals)
    -- Penalizes a product that sells mostly to repeat buyers.
    * ((product.recent_and_new + 5 * totals.growth) / (product.recent + 5 * totals.growth)) ^ config.discovery
    -- Penalizes a product that is similar to many others. The penalty fades as momentum_prior grows.
    * ((product.list_total / totals.mean_list_total + 1) / 2)
    ^ (-config.specificity / (1 + (totals.momentum_prior - 1) / 50))
    * ((product.recent + totals.growth) / (totals.recent / greatest(totals.rebuilt_products, 1) + totals.growth))
    ^ config.popularity_bias
$$;

COMMENT ON FUNCTION recsys._compute_trend IS 'Internal: the multiplier of a product''s score in personal lists.';

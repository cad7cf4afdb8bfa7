-- A merged customer has an assignment hash for each former id, and is excluded if they fall in both arms. That rule
-- alone would remove nearly all merged customers, who are the likeliest to buy, from the smaller arm. So for either
-- arm, every hash after the first must fall in a range of the same width.
CREATE OR REPLACE FUNCTION recsys._is_control_after_merge(
    experiment recsys.experiments, into_id text, until timestamptz
)
RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE
%(plan_for_requests)s
AS $$
DECLARE
    width double precision := least(experiment.holdout, 1 - experiment.holdout);
    hashes double precision[] := ARRAY(
        SELECT recsys._compute_assignment_hash(experiment.name, coalesce(shown_to, customer_id))
        FROM recsys.impressions
        WHERE customer_id = into_id AND placement = experiment.placement
            AND (shown_at BETWEEN experiment.started_at AND until) IS TRUE
        GROUP BY coalesce(shown_to, customer_id)
        ORDER BY min(impression_id)
    );
BEGIN
    RETURN CASE
        WHEN hashes[1] < experiment.holdout THEN nullif(width > ALL(hashes[2:]), FALSE)
        WHEN 1 - width <= ALL(hashes[2:]) THEN FALSE
    END;
END;
$$;

COMMENT ON FUNCTION recsys._is_control_after_merge IS 'Internal: returns the arm of into_id, or NULL to exclude it.';

CREATE OR REPLACE FUNCTION recsys._aggregate_arms(experiment recsys.experiments, until timestamptz)
RETURNS TABLE (
    metric text, is_control boolean, sums recsys._arm_sums, line_count bigint, priced_count bigint,
    last_exposed_at timestamptz, currency_totals jsonb
)
LANGUAGE plpgsql STABLE
%(plan_for_hash_joins)s
SET plan_cache_mode = force_custom_plan  -- The best plan depends on the time range.
SET work_mem = '256MB'
AS $$
#variable_conflict use_column
DECLARE
    history_start timestamptz := experiment.started_at - interval '90 days';
    day_before_start timestamptz := experiment.started_at - interval '24 hours';
BEGIN
    RETURN QUERY
    WITH exposed AS MATERIALIZED (
        SELECT customer_id COLLATE "C", first_shown_at, impression_count::float8 AS impressions,
            click_count::float8 AS clicks, was_merged,
            CASE
                WHEN was_merged THEN recsys._is_control_after_merge(experiment, customer_id, until)
                ELSE recsys._compute_assignment_hash(experiment.name, customer_id) < experiment.holdout
            END AS is_control
        FROM recsys._aggregate_impressions(experiment.started_at, until, experiment.placement)
        WHERE customer_id IS NOT NULL
    ),

    subtotals AS MATERIALIZED (
        SELECT
            customer_id, is_control, currency, sum(units) FILTER (WHERE is_after) AS units,
            sum(amount) FILTER (WHERE is_after) AS spent, sum(amount) FILTER (WHERE NOT is_after) AS spent_before,
            count(*) FILTER (WHERE is_after) AS line_count, count(amount) FILTER (WHERE is_after) AS priced_count,
            sum(amount) FILTER (WHERE amount > 0)::float8 / sum(units) FILTER (WHERE amount > 0)::float8 AS unit_price
        FROM (
            SELECT customer_id, is_control, currency, units, amount,
                sold_at >= day_before_start AND sold_until >= first_shown_at AS is_after
            FROM recsys._net_sale_lines INNER JOIN exposed USING (customer_id)
            WHERE sold_at BETWEEN history_start AND until
            OFFSET 0
        ) AS sale
        GROUP BY customer_id, is_control, currency
    ),

    -- A NULL currency joins the only named one. Beside several, it is a group of its own, with the key ''.
    keyed_subtotals AS NOT MATERIALIZED (
        SELECT *, coalesce(
            currency, (SELECT min(currency) FROM subtotals HAVING min(currency) = max(currency)), ''
        ) AS currency_key
        FROM subtotals
    ),

    -- Divides each currency by its geometric mean unit price, which outliers barely move. Both arms share the weights,
    -- so they can't create a lift. The currency with the most buyers has a weight of exactly 1.
    weights AS MATERIALIZED (
        SELECT currency_key,
            exp(first_value(log_price) OVER (ORDER BY buyer_count DESC, currency_key) - log_price)::numeric AS weight
        FROM (
            SELECT currency_key, avg(ln(unit_price)) AS log_price,
                count(*) FILTER (WHERE spent > 0 AND is_control IS NOT NULL) AS buyer_count
            FROM keyed_subtotals WHERE unit_price > 0
            GROUP BY currency_key
        ) AS prices
    ),

    spending AS MATERIALIZED (
        SELECT
            customer_id, sum(units) > 0 AS has_bought, greatest(sum(spent * weight), 0)::float8 AS spent,
            greatest(sum(spent_before * weight), 0)::float8 AS spent_before,
            sum(line_count) AS line_count, sum(priced_count) AS priced_count
        FROM keyed_subtotals LEFT JOIN weights USING (currency_key)
        GROUP BY customer_id
    ),

    currency_totals AS (
        SELECT nullif(currency_key, '') AS currency,
            coalesce(sum(spent) FILTER (WHERE is_control), 0) AS control_total,
            coalesce(sum(spent) FILTER (WHERE NOT is_control), 0) AS treatment_total
        FROM keyed_subtotals WHERE spent > 0 AND is_control IS NOT NULL
        GROUP BY currency_key
    ),

    -- Winsorizes spending, to limit outliers. Only buyers count, or the cap would be 0 at a low conversion rate.
    caps AS (
        SELECT percentile_disc(0.99) WITHIN GROUP (ORDER BY spent) FILTER (WHERE spent > 0) AS cap,
            -- A merge at checkout makes earlier spending depend on the outcome, so frequent merges disable CUPED.
            CASE WHEN (SELECT count(*) FROM exposed WHERE was_merged) > 0.01 * count(*) FILTER (WHERE has_bought) THEN 0
                ELSE percentile_disc(0.99) WITHIN GROUP (ORDER BY spent_before) FILTER (WHERE spent_before > 0)
            END AS cap_before
        FROM spending
    ),

    arms AS (
        SELECT
            is_control, max(first_shown_at) AS last_exposed_at,
            coalesce(sum(line_count), 0)::bigint AS line_count, coalesce(sum(priced_count), 0)::bigint AS priced_count,
            ROW(
                count(*), count(*) FILTER (WHERE clicks > 0), sum(clicks) / sum(impressions), sum(clicks),
                sum(impressions), sum(clicks * clicks), sum(impressions * impressions), sum(clicks * impressions)
            )::recsys._arm_sums AS click_through,
            ROW(count(*), sum(bought), avg(bought), sum(bought), 0, sum(bought), 0, 0)::recsys._arm_sums AS conversion,
            ROW(
                count(*), count(*) FILTER (WHERE y > 0), coalesce(sum(spent), 0) / count(*),
                sum(y), sum(x), sum(y * y), sum(x * x), sum(x * y)
            )::recsys._arm_sums AS revenue
        FROM (
            SELECT *, (has_bought IS TRUE)::integer AS bought,
                least(coalesce(spent, 0), (SELECT cap FROM caps)) AS y,
                least(coalesce(spent_before, 0), (SELECT cap_before FROM caps)) AS x
            FROM exposed LEFT JOIN spending USING (customer_id)
            OFFSET 0
        ) AS customer
        GROUP BY is_control
    )

    SELECT metrics.name, is_control, metrics.sums, line_count, priced_count, last_exposed_at, metrics.currency_totals
    FROM arms, LATERAL (
        VALUES ('click_through', click_through, NULL), ('conversion', conversion, NULL),
            ('revenue', revenue, (SELECT coalesce(jsonb_agg(totals), '[]') FROM currency_totals AS totals))
    ) AS metrics (name, sums, currency_totals);
END;
$$;

COMMENT ON FUNCTION recsys._aggregate_arms IS
'Internal: sums each metric over the customers of each arm. is_control is NULL for the excluded customers.';

-- Step 6, in the publishing transaction. Writes each product's sales statistics.

-- A refresh passes dirty_products and their item_ids. A rebuild passes NULL for dirty_products.
CREATE OR REPLACE FUNCTION recsys._publish_products(config recsys.settings, dirty_products integer[], item_ids text[])
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    is_rebuild boolean := dirty_products IS NULL;
    build recsys._staged_build := (SELECT _staged_build FROM recsys._staged_build);
    totals recsys._model_stats;
BEGIN
    WITH deleted AS (
        DELETE FROM recsys._product_stats WHERE is_rebuild OR product_no = ANY(dirty_products)
        RETURNING dated_buyers, recent, recent_and_new, customer_pair_count, order_pair_count
    ),

    deltas AS (
        SELECT dated_buyers, recent, recent_and_new, 0 AS customer_pair_count, 0 AS order_pair_count
        FROM recsys._staged_sales WHERE build.clock IS NOT NULL
        UNION ALL
        SELECT 0, 0, 0, pair_count * (scope = 'customer')::integer, pair_count * (scope = 'order')::integer
        FROM recsys._norms
        WHERE scope = ANY(recsys._get_chunk_scopes()) AND (is_rebuild OR product_no = ANY(dirty_products))
        UNION ALL
        SELECT -dated_buyers, -recent, -recent_and_new, -customer_pair_count, -order_pair_count
        FROM deleted WHERE NOT is_rebuild
    )

    UPDATE recsys._model_stats AS stored SET
        clock = build.clock, growth = build.growth,
        (dated_buyers, recent, recent_and_new, customer_pair_count, order_pair_count) = (
            SELECT
                greatest(stored.dated_buyers + coalesce(sum(dated_buyers), 0), 0),
                greatest(stored.recent + coalesce(sum(recent), 0), 0),
                greatest(stored.recent_and_new + coalesce(sum(recent_and_new), 0), 0),
                greatest(stored.customer_pair_count + coalesce(sum(customer_pair_count), 0), 0),
                greatest(stored.order_pair_count + coalesce(sum(order_pair_count), 0), 0)
            FROM deltas
        )
    RETURNING * INTO totals;

    IF is_rebuild AND totals.recent > 0 AND totals.dated_buyers > 0 THEN
        UPDATE recsys._model_stats SET
            (sales_noise, momentum_prior, min_trend_significance) = (
                SELECT * FROM recsys._estimate_trend_priors(totals)
            )
        RETURNING * INTO totals;
    END IF;

    DELETE FROM recsys.item_stats WHERE is_rebuild OR item_id = ANY(item_ids);

    -- A guest's refund that matches no order subtracts one guest purchase from the item's popularity.
    WITH unmatched_refunds AS (
        SELECT item_id,
            sum(recsys._compute_recency_weight(recsys._drop_future_time(purchased_at), build, config)) AS refunds
        FROM recsys.purchases AS refund
        WHERE customer_id IS NULL AND quantity < 0 AND amount IS DISTINCT FROM 0
            AND (is_rebuild OR item_id = ANY(item_ids))
            AND NOT EXISTS (
                SELECT FROM recsys.purchases AS sale
                WHERE sale.order_id = refund.order_id AND sale.source IS NOT DISTINCT FROM refund.source
                    AND sale.item_id = refund.item_id AND sale.quantity > 0
                OFFSET 0
            )
        GROUP BY item_id
    ),

    item_sales AS (
        SELECT
            item_id, sum(buyers) AS buyers, sum(dated_buyers) AS dated_buyers, sum(newest) AS newest,
            CASE WHEN build.clock IS NULL THEN 0 ELSE sum(recent) END AS recent,
            CASE WHEN build.clock IS NULL THEN 0 ELSE sum(recent_and_new) END AS recent_and_new,
            -- All-time buyers break ties between items with no recent sales.
            greatest(
                (sum(recent) - least(coalesce(max(refunds), 0), coalesce(sum(recent_guests), 0)))::real
                + CASE WHEN build.clock IS NULL THEN 0 ELSE 1e-9 * sum(buyers) END,
                1e-9 * sum(buyers)
            ) AS popularity,
            sum(repeat_buyers) AS repeat_buyers, sum(repeat_span) / sum(repeats) AS repeat_days
        FROM recsys._staged_sales
        LEFT JOIN unmatched_refunds USING (item_id)
        GROUP BY item_id
    ),

    variants AS MATERIALIZED (
        SELECT *, CASE WHEN product_buyers >= config.min_shared
            THEN recsys._compute_trend_significance(product_new, product_dated, totals) END AS trend_significance
        FROM (
            SELECT
                item.*, product_no, product_id, group_id, dormant_since, dormant_from,
                row_number() OVER product = 1 AS is_first, sum(popularity) OVER product AS product_popularity,
                sum(recent) OVER product AS product_recent, sum(recent_and_new) OVER product AS product_new,
                sum(buyers) OVER product AS product_buyers, (sum(dated_buyers) OVER product)::bigint AS product_dated,
                sum(newest) OVER product AS product_newest
            FROM item_sales AS item
            CROSS JOIN LATERAL (SELECT * FROM recsys._item_numbers WHERE item_id = item.item_id OFFSET 0) AS numbered
            WINDOW product AS (PARTITION BY product_no)
        ) AS variant
    ),

    inserted_products AS (
        INSERT INTO recsys._product_stats (
            recent, recent_and_new, popularity, list_total, product_no, buyers, dated_buyers, trend_significance,
            newest_buyers, customer_norm, customer_pair_count, orders, order_norm, order_pair_count, product_id,
            group_id, category_facet, words
        )
        SELECT
            product_recent, product_new, product_popularity, (
                SELECT coalesce(sum(score::float8), 0)
                FROM (
                    SELECT unnest(scores) FROM recsys._staged_lists
                    WHERE scope = 'customer' AND product_no = variants.product_no
                ) AS pair (score)
            ),
            product_no, product_buyers, product_dated, trend_significance,
            -- Rounded, because the sum of a long-unsold product would underflow in the cast to real.
            round(product_newest::numeric, 6), customer_norms.*, order_norms.*, product_id, group_id, catalog.*
        FROM variants
        LEFT JOIN LATERAL (
            SELECT squared_norm, pair_count FROM recsys._norms
            WHERE scope = 'customer' AND product_no = variants.product_no OFFSET 0
        ) AS customer_norms ON TRUE
        LEFT JOIN LATERAL (
            SELECT occurrences, squared_norm, pair_count FROM recsys._norms
            WHERE scope = 'order' AND product_no = variants.product_no OFFSET 0
        ) AS order_norms ON TRUE
        LEFT JOIN LATERAL (
            SELECT recsys._make_category_facet(category), ARRAY(SELECT * FROM recsys._tokenize_title(title))
            FROM recsys.items WHERE item_id = variants.product_id OFFSET 0
        ) AS catalog ON TRUE
        WHERE is_first
    )

    INSERT INTO recsys.item_stats (
        item_id, product_id, buyers, popularity, product_popularity, momentum, dormant_since, repeat_buyers, repeat_days
    )
    SELECT
        item_id, product_id, buyers, popularity, product_popularity,
        recsys._compute_momentum(product_recent, product_dated, trend_significance, totals),
        CASE WHEN dated_buyers >= dormant_from THEN dormant_since END, repeat_buyers, repeat_days
    FROM variants;

    UPDATE recsys._model_stats SET (rebuilt_products, mean_list_total) = (
        SELECT count(*), coalesce(avg(nullif(list_total, 0)), 1) FROM recsys._product_stats
    )
    WHERE is_rebuild;
END;
$$;

COMMENT ON FUNCTION recsys._publish_products IS 'Internal: writes _product_stats and item_stats from _staged_sales.';

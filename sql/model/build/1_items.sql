-- Step 1. Computes the model clock, finds dormant items, and gives each product a number.

-- The casts make the planner expect a third of the rows. From a plain equality it would expect one in 200.
CREATE OR REPLACE FUNCTION recsys._is_in_partition(key bigint, part integer, part_count integer)
RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN part_count = 1 OR (abs(key % part_count) = part - 1)::integer::boolean;

COMMENT ON FUNCTION recsys._is_in_partition IS 'Internal: whether key belongs to part, numbered from 1 to part_count.';

CREATE OR REPLACE FUNCTION recsys._compute_model_clock(half_life interval)
RETURNS timestamptz
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    -- Ratings count unless purchases outnumber them, so that a few new ones can't move the clock of an old export.
    uses_ratings boolean := NOT EXISTS (
        SELECT FROM recsys.purchases WHERE purchased_at IS NOT NULL OFFSET (SELECT count(*) FROM recsys.ratings)
    );
    sample_percent real;
    latest_times timestamptz[];  -- One for each buyer, newest first.
    min_buyers integer;
BEGIN
    -- The first pass gets a lower time bound from a sample, so that the second need not group all buyers.
    FOREACH sample_percent IN ARRAY ARRAY[recsys._compute_sample_percent('recsys.purchases', 4000000), 100] LOOP
        latest_times := ARRAY(
            SELECT max(occurred_at)
            FROM (
                SELECT coalesce(customer_id, order_id, ctid::text), purchased_at
                FROM recsys.purchases TABLESAMPLE SYSTEM (sample_percent) REPEATABLE (0) WHERE quantity > 0
                UNION ALL
                SELECT customer_id, rated_at FROM recsys.ratings WHERE uses_ratings
            ) AS line (buyer, occurred_at)
            WHERE occurred_at BETWEEN coalesce(latest_times[min_buyers], '-infinity') AND now()
            GROUP BY recsys._normalize_customer_id(buyer) COLLATE "C"
            ORDER BY 1 DESC
            LIMIT 2000
        );
        min_buyers := coalesce(min_buyers, greatest(cardinality(latest_times) / 100, 2));
        EXIT WHEN sample_percent = 100;
    END LOOP;
    -- One outlier would decay all other sales to zero, so it takes min_buyers to cross a gap of four half-lives.
    RETURN (
        SELECT max(latest_at) FROM unnest(latest_times) AS latest_at
        WHERE latest_at <= latest_times[min_buyers] + 4 * half_life
    );
END;
$$;

COMMENT ON FUNCTION recsys._compute_model_clock IS 'Internal: the time that ages are measured from. NULL if undated.';

-- gap_share is the purchases of any item since this one's last sale, over those since its first. Measuring in
-- purchases, by hour, keeps a quiet season from making items dormant. At a steady rate the gap has the probability
-- (1 - gap_share) ^ (sales - 1), which is below 0.001 from min_sales on. Sales cluster, so step 6 also requires
-- that many distinct buyers.
CREATE OR REPLACE FUNCTION recsys._list_sold_items(clock timestamptz)
RETURNS TABLE (item_id text, dormant_since timestamptz, dormant_from integer)
LANGUAGE plpgsql STABLE
-- Groups purchases by hashing, since there are few items and hours to many rows.
SET enable_sort = off
-- hourly_sales has no index, so a nested loop would scan it for each item.
SET enable_nestloop = off
AS $$
#variable_conflict use_column
BEGIN
    -- RETURN QUERY may use parallel workers, which INSERT ... SELECT never does.
    RETURN QUERY
    WITH hourly_sales AS (
        SELECT hour, count(*) AS sales_in_hour, (sum(count(*)) OVER (ORDER BY hour DESC))::float8 AS sales_since
        FROM (SELECT date_bin('1 hour', purchased_at, 'epoch') FROM recsys.purchases WHERE quantity > 0) AS sale (hour)
        GROUP BY hour
        HAVING recsys._drop_future_time(hour) IS NOT NULL
    )

    SELECT item_id, CASE WHEN last_at < clock - interval '7 days' AND sales >= min_sales THEN last_at END, min_sales
    FROM (
        SELECT item_id, count(sold_at) AS sales, min(sold_at) AS first_at, max(sold_at) AS last_at
        FROM (
            SELECT item_id, CASE WHEN quantity > 0 THEN recsys._drop_future_time(purchased_at) END FROM recsys.purchases
            UNION ALL
            SELECT item_id, NULL FROM recsys.ratings
        ) AS line (item_id, sold_at)
        GROUP BY item_id
    ) AS item
    LEFT JOIN hourly_sales AS first ON first.hour = date_bin('1 hour', first_at, 'epoch')
    LEFT JOIN hourly_sales AS last ON last.hour = date_bin('1 hour', last_at, 'epoch')
    CROSS JOIN LATERAL (SELECT (last.sales_since - last.sales_in_hour) / first.sales_since AS gap_share) AS gap
    CROSS JOIN LATERAL (
        SELECT least(1 + ceil(ln(0.001) / nullif(ln(1 - gap_share), 0)), 1e9)::integer AS min_sales
    ) AS threshold;
END;
$$;

COMMENT ON FUNCTION recsys._list_sold_items IS
'Internal: each item, its last sale if it may be dormant, and the buyer count from which it is.';

-- A product's id is the lowest id among its variants. A product that already has a number keeps it.
CREATE OR REPLACE FUNCTION recsys._assign_product_numbers(sold_items recsys._item_numbers[])
RETURNS SETOF recsys._item_numbers
LANGUAGE sql STABLE
AS $$
    SELECT
        dormant_since, dormant_from,
        coalesce(
            max(product_no) FILTER (WHERE item_id = canonical_id AND item_id = product_id) OVER product,
            -- A removed product stays in _norms, so its number, which a list may still hold, is not reused.
            greatest(
                (SELECT max(product_no) FROM recsys._item_numbers),
                (SELECT max(product_no) FROM recsys._norms WHERE scope = 'customer'),
                0
            ) + dense_rank() OVER (ORDER BY canonical_id)
        )::integer,
        count(*) OVER product > 1, item_id, canonical_id, current_group_id
    FROM (
        SELECT item.*, catalog.group_id AS current_group_id, CASE
            WHEN catalog.group_id IS NULL THEN item_id
            ELSE min(item_id) OVER (PARTITION BY catalog.group_id COLLATE "C")
        END AS canonical_id
        FROM unnest(sold_items) AS item
        LEFT JOIN LATERAL recsys._lookup_group(item_id) AS catalog ON TRUE
        WHERE item_id NOT IN (SELECT charge.item_id FROM recsys._charges AS charge)
    ) AS variant
    WINDOW product AS (PARTITION BY canonical_id)
$$;

COMMENT ON FUNCTION recsys._assign_product_numbers IS
'Internal: returns sold_items with their products. It must include every sold variant of each product.';

CREATE OR REPLACE FUNCTION recsys._stage_item_numbers(config recsys.settings, part integer, part_count integer)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    model_clock timestamptz := recsys._compute_model_clock(config.momentum_half_life);
BEGIN
    UPDATE recsys._staged_build SET clock = model_clock;
    INSERT INTO recsys._item_numbers (
        dormant_since, dormant_from, product_no, has_variants, item_id, product_id, group_id
    )
    SELECT * FROM recsys._assign_product_numbers(ARRAY(
        SELECT ROW(dormant_since, dormant_from, NULL, NULL, item_id, NULL, NULL)::recsys._item_numbers
        FROM recsys._list_sold_items(model_clock)
    ));
    ANALYZE (SKIP_LOCKED) recsys._item_numbers (item_id, product_no, has_variants);
END;
$$;

COMMENT ON FUNCTION recsys._stage_item_numbers IS 'Internal: step 1. Sets the clock and fills _item_numbers.';

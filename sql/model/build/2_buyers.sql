-- Step 2. In one scan of the interests, stores each history and order as an array, and sums each item's sales.

-- The scope "next" has no chunks: its pairs come from those of "customer".
CREATE OR REPLACE FUNCTION recsys._get_chunk_scopes()
RETURNS recsys._scope[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN '{customer, order}'::recsys._scope[];

COMMENT ON FUNCTION recsys._get_chunk_scopes IS 'Internal: the scopes that have rows in _chunks and _norms.';

-- The age is capped at 100 half-lives, because PostgreSQL raises an error when exp underflows.
CREATE OR REPLACE FUNCTION recsys._compute_recency_weight(
    sold_at timestamptz, build recsys._staged_build, config recsys.settings
)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
AS $$
    SELECT CASE WHEN build.clock IS NULL THEN 1 WHEN sold_at IS NULL THEN 0 ELSE build.growth * exp(
        -ln(2::float8) * least(
            date_part('epoch', build.clock - least(sold_at, build.clock))
            / date_part('epoch', config.momentum_half_life), 100
        )
    ) END
$$;

COMMENT ON FUNCTION recsys._compute_recency_weight IS 'Internal: a sale''s weight, halved per half-life since sold_at.';

-- A rebuild passes no filter, and writes both _chunks and _staged_sales. A refresh passes buyer_hashes with
-- customer_ids or order_ids to write only those chunks, or item_ids to write only those sales.
CREATE OR REPLACE FUNCTION recsys._read_buyers(
    config recsys.settings, part integer, part_count integer, buyer_hashes bigint[] DEFAULT NULL,
    customer_ids text[] DEFAULT NULL, order_ids text[] DEFAULT NULL, item_ids text[] DEFAULT NULL
)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    build recsys._staged_build := (SELECT _staged_build FROM recsys._staged_build);
    padding integer := coalesce(config.pair_window, 0);
    chunk_size integer := coalesce(4 * config.pair_window, 1000000000);
BEGIN
    WITH buyer_items AS MATERIALIZED (
        SELECT
            buyer, interest, latest_at, first_bought_at, last_bought_at, times_bought, product_no, has_variants,
            guest IS NOT NULL AS is_guest, guest IS NULL OR guest_order_id IS NOT NULL AS has_buyer_id,
            -- A later rating does not change a purchase's position in the history.
            coalesce(last_bought_at, latest_at) AS sort_time, item_id, product_id, order_hashes
        FROM recsys._item_numbers
        INNER JOIN recsys._list_interests(TRUE, customer_ids, order_ids, item_ids) USING (item_id)
        -- Partitioned by the high bits, so that each part writes its own pages of the _chunks index.
        WHERE interest <> 0 AND recsys._is_in_partition(buyer >> 54, part, part_count)
            AND (buyer_hashes IS NULL OR buyer = ANY(buyer_hashes))
    ),

    inserted_sales AS (
        INSERT INTO recsys._staged_sales (
            recent, recent_squared, recent_and_new, newest, recent_guests, repeat_span, repeats, repeat_buyers,
            interests, buyers, dated_buyers, item_id
        )
        SELECT
            sum(recent), sum(recent * recent), sum(recent_and_new),
            -- The fourth power decays with a quarter of the half-life.
            sum((recent_and_new / build.growth) ^ 4), sum(recent) FILTER (WHERE is_guest),
            sum(days) FILTER (WHERE days >= 0.5), sum((times_bought - 1)::integer) FILTER (WHERE days >= 0.5),
            count(*) FILTER (WHERE days >= 0.5),
            count(*), count(*) FILTER (WHERE interest > 0), count(latest_at) FILTER (WHERE interest > 0), item_id
        FROM (
            SELECT
                item_id, interest, is_guest, latest_at, times_bought,
                CASE WHEN interest > 0 THEN recsys._compute_recency_weight(latest_at, build, config)
                    ELSE 0 END AS recent,
                CASE WHEN interest > 0
                    THEN recsys._compute_recency_weight(coalesce(first_bought_at, latest_at), build, config)
                    ELSE 0 END AS recent_and_new,
                CASE WHEN times_bought > 1 THEN date_part('epoch', last_bought_at - first_bought_at) / 86400 END AS days
            FROM buyer_items
            WHERE buyer_hashes IS NULL
            OFFSET 0
        ) AS sale
        GROUP BY item_id
    ),

    histories AS (
        -- interests is NULL when every interest is 1, which halves the data that step 4 reads.
        SELECT buyer, bool_and(is_guest) AS is_guest, array_agg(product_no) AS products,
            CASE WHEN min(interest) < 1 THEN array_agg(interest) END AS interests,
            CASE WHEN min(nullif(day, 0)) < max(day) THEN array_agg(day) END AS days
        FROM (
            SELECT buyer, sort_time, recsys._compute_tie_breaker(buyer, product_id), is_guest, product_no, interest
            FROM buyer_items WHERE has_buyer_id AND NOT has_variants
            UNION ALL
            SELECT buyer, max(sort_time), recsys._compute_tie_breaker(buyer, product_id), is_guest, product_no,
                max(interest)
            FROM buyer_items WHERE has_buyer_id AND has_variants
            GROUP BY buyer, product_no, product_id, is_guest
            ORDER BY 1, 2 NULLS FIRST, 3
        ) AS line
        -- The offset makes every real day positive, so that 0 can mean unknown.
        CROSS JOIN LATERAL (
            SELECT greatest(floor(date_part('epoch', sort_time) / 86400) + 3e6, 0)::integer AS day
        ) AS utc
        GROUP BY buyer
    ),

    orders AS (
        SELECT buyer, order_hash, bool_and(is_guest) AS is_guest, array_agg(product_no) AS products
        FROM (
            SELECT DISTINCT ON (1, 2, 3) buyer, order_hash, recsys._compute_tie_breaker(order_hash, product_id),
                is_guest, product_no
            -- Returned and disliked items don't pair with the rest of their order.
            FROM (
                SELECT buyer, unnest(order_hashes) AS order_hash, product_id, is_guest, product_no FROM buyer_items
                WHERE config.order_pairs AND interest > 0
            ) AS line
            ORDER BY 1, 2, 3
        ) AS line
        GROUP BY buyer, order_hash
    )

    INSERT INTO recsys._chunks (
        buyer, chunk, weight, scope, first_index, last_index, is_guest, products, interests, days
    )
    SELECT
        buyer, order_hash # start,
        least(size, 2 * config.pair_window + 1)::float8 ^ -config.customer_discount
        -- A very long guest order is usually a reseller's, or a batch of web orders, so it is discounted further.
        * CASE WHEN is_guest AND size > 50 THEN (50 / size::float8) ^ (2 * config.customer_discount) ELSE 1 END,
        scope, least(start, padding) + 1, least(start, padding) + least(size - start, chunk_size), is_guest,
        products[start + 1 - padding:start + chunk_size + padding],
        interests[start + 1 - padding:start + chunk_size + padding],
        days[start + 1 - padding:start + chunk_size + padding]
    FROM (
        SELECT *, cardinality(products) AS size, generate_series(0, cardinality(products) - 1, chunk_size) AS start
        FROM (
            SELECT 'customer'::recsys._scope AS scope, buyer, 0 AS order_hash, is_guest, products, interests, days
            FROM histories
            UNION ALL
            SELECT 'order', buyer, order_hash, is_guest, products, NULL, NULL FROM orders
        ) AS sequences
        WHERE item_ids IS NULL
    ) AS chunk;
END;
$$;

COMMENT ON FUNCTION recsys._read_buyers IS 'Internal: step 2, for one part of the buyers.';

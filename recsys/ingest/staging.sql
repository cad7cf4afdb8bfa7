-- Creates and summarizes pg_temp.staged, which holds one sheet's rows. Later steps update or delete them.

-- name: begin_load
SET LOCAL search_path = pg_catalog, pg_temp;
SET LOCAL jit = off;
SET LOCAL work_mem = '128MB';
-- Serializes loads: two concurrent ones could both find an order missing, and both insert it.
SELECT pg_advisory_xact_lock(recsys._get_lock_key('load'));
SELECT recsys._acquire_exclusive_lock('load');

-- name: set_time_zone
-- Casts to date must use the shop's time zone.
SELECT set_config('TimeZone', %(timezone)s, TRUE);

-- name: create_staging_tables
CREATE TEMPORARY TABLE staged (
    position bigint NOT NULL,  -- The row's index in the sheet. Negated for the return line that a refund adds.
    happened_at timestamptz,
    item_id text COLLATE "C" NOT NULL,
    customer_id text COLLATE "C",
    order_id text COLLATE "C",
    source text COLLATE "C" NOT NULL DEFAULT '',
    quantity numeric,
    amount numeric,
    currency text,
    price numeric,
    outcome text,
    title text COLLATE "C",
    category text COLLATE "C",
    creator text COLLATE "C",
    -- The ids that an earlier load may have stored instead: former_customer_id for customer_id ('' is a guest), and
    -- product_id for item_id.
    former_customer_id text COLLATE "C",
    product_id text COLLATE "C",
    phone text,
    refunded_quantity numeric,
    rating double precision,
    kind text,
    other_categories jsonb,
    tags jsonb,
    group_id text,
    available boolean,
    url text,
    image_url text
);

-- name: analyze_staged_rows
SET LOCAL default_statistics_target = 10;
ANALYZE pg_temp.staged (customer_id, item_id, order_id, source, title, price);

-- name: compute_order_totals
-- Most steps read only these aggregates, which are much smaller than the staged rows.
DROP TABLE IF EXISTS pg_temp.order_totals, pg_temp.customer_totals;
CREATE TEMPORARY TABLE order_totals AS
SELECT
    source,
    order_id,
    customer_id,
    count(*) AS line_count,
    count(happened_at) AS dated_line_count,
    count(*) FILTER (WHERE quantity < 0) AS return_count,
    min(happened_at) AS first_at,
    max(happened_at) AS last_at
FROM pg_temp.staged
GROUP BY source, order_id, customer_id;
ANALYZE pg_temp.order_totals;

CREATE TEMPORARY TABLE customer_totals AS
SELECT
    customer_id,
    -- Without order numbers, estimates one order for every three lines.
    sum(CASE WHEN order_id IS NOT NULL OR first_at = last_at THEN 1 ELSE line_count / 3 + 1 END) AS order_count
FROM pg_temp.order_totals
GROUP BY customer_id;
ANALYZE pg_temp.customer_totals;

-- name: compute_item_totals
CREATE TEMPORARY TABLE item_totals AS
SELECT
    item_id,
    title,
    category,
    creator,
    price,
    count(*) FILTER (WHERE quantity > 0) AS sale_count,
    max(happened_at) FILTER (WHERE quantity > 0) AS last_sold_at
FROM pg_temp.staged
GROUP BY item_id, title, category, creator, price;
ANALYZE pg_temp.item_totals;

-- name: drop_staging_tables
DROP TABLE pg_temp.staged, pg_temp.order_totals, pg_temp.customer_totals, pg_temp.item_totals;

-- name: summarize_staged_rows
SELECT
    (SELECT count(DISTINCT recsys._normalize_customer_id(totals.customer_id)) FROM pg_temp.customer_totals AS totals)
        AS customers,
    coalesce(sum(
        CASE WHEN order_id IS NULL THEN line_count - return_count ELSE least(line_count - return_count, 1) END
    ) FILTER (WHERE customer_id IS NULL AND %(has_orders)s), 0)::bigint AS guests,
    (SELECT count(*) FROM (SELECT DISTINCT item_id FROM pg_temp.item_totals) AS item) AS items,
    coalesce(sum(return_count), 0)::bigint AS returns,
    min(first_at) AS first_at,
    max(last_at) AS last_at
FROM pg_temp.order_totals;

-- name: find_near_duplicate_ids
-- Finds ids that differ only in case or leading zeros. Probes recsys.items for likely variants, to avoid a full scan.
WITH staged_ids AS (
    SELECT DISTINCT item_id, ltrim(lower(item_id COLLATE "default"), '0') COLLATE "C" AS folded_id
    FROM pg_temp.item_totals
),

all_ids AS (
    SELECT item_id, folded_id FROM staged_ids
    UNION
    SELECT items.item_id, id.folded_id
    FROM staged_ids AS id
    CROSS JOIN
        unnest(
            ARRAY[id.folded_id, upper(id.folded_id), initcap(id.folded_id)]
            || CASE WHEN id.folded_id ~ '^[0-9]' THEN ARRAY['0' || id.folded_id, '00' || id.folded_id] END
        ) AS variant (item_id)
    INNER JOIN recsys.items ON variant.item_id = items.item_id
    WHERE variant.item_id <> id.item_id
)

SELECT array_agg(item_id ORDER BY item_id) AS item_ids
FROM all_ids
GROUP BY folded_id
HAVING count(*) > 1
ORDER BY item_ids;

-- name: vacuum_loaded_tables
-- Truncation takes an ACCESS EXCLUSIVE lock, which would block checkouts.
VACUUM (ANALYZE, SKIP_LOCKED, TRUNCATE FALSE)
recsys.purchases, recsys.ratings, recsys.events, recsys.items, recsys._item_changes;

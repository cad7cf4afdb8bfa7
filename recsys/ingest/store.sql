-- Passes the staged purchases, ratings or events to the ingest step (sql/ingest/ingest.sql).

-- name: read_ingest_options
SELECT
    CASE %(kind)s
        WHEN 'purchases' THEN recsys._has_no_orders()
        WHEN 'ratings' THEN NOT EXISTS (SELECT FROM recsys.ratings)
        ELSE NOT EXISTS (SELECT FROM recsys.events)
    END AS is_first,
    %(has_statuses)s AND EXISTS (
        SELECT FROM recsys.purchases AS later
        WHERE
            later.item_id IN (SELECT staged.item_id FROM pg_temp.staged)
            AND later.purchased_at > (SELECT max(staged.happened_at) FROM pg_temp.staged)
    ) AS is_outdated;

-- name: ingest_staged_rows
-- An array holds at most 1 GB, so the rows go in chunks, each with whole orders.
WITH chunks AS (
    SELECT
        array_agg(recsys._make_ingest_row(
            position, item_id, customer_id, happened_at, FALSE, order_id, source, quantity, amount, currency, rating,
            kind, outcome, former_customer_id, product_id
        )) AS chunk_rows
    FROM pg_temp.staged
    GROUP BY mod(abs(hashtext(coalesce(order_id, item_id))::bigint), %(chunk_count)s)
),

results AS MATERIALIZED (
    SELECT result.*
    FROM chunks, recsys._ingest_rows(
        %(kind)s, chunks.chunk_rows,  -- noqa: RF02
        ('export', NULL, %(is_first)s, %(is_outdated)s, %(adds_quantity)s, %(adds_time)s)  -- noqa: RF02
    ) AS result
),

skipped_rows AS MATERIALIZED (SELECT line.row_no, line.status FROM results, unnest(results.skipped) AS line),

counts AS (
    SELECT status, count(*) AS row_count FROM skipped_rows
    GROUP BY status
),

-- The summary and the item descriptions leave these out.
deleted AS (
    DELETE FROM pg_temp.staged
    WHERE EXISTS (SELECT FROM skipped_rows) AND (position IN (SELECT skipped_rows.row_no FROM skipped_rows)) IS TRUE
)

SELECT
    coalesce(sum(stored_count), 0)::bigint AS stored_count,
    coalesce(sum(removed_count), 0)::bigint AS removed_count,
    coalesce(sum(renumbered_count), 0)::bigint AS renumbered_count,
    (SELECT coalesce(jsonb_object_agg(counts.status, counts.row_count), '{}') FROM counts) AS skipped_counts
FROM results;

-- name: end_load
-- Merges wait from here, so the check at commit sees every merge that could not see this load's rows.
SELECT recsys._acquire_exclusive_lock('load end');

-- Step 2 of a sync. Writes one chunk of a source's rows, with the owner's rights. A chunk holds whole groups of rows.
-- A group that has left the source is one row with the status deleted.

-- Rows have no key, and two equal lines both count. So equal rows are paired off one by one.
CREATE OR REPLACE FUNCTION recsys._compare_mirrored_rows(
    kind text, INOUT rows recsys._ingest_row[], own_mirror_id integer, OUT removed_count bigint
)
LANGUAGE plpgsql
AS $$
DECLARE
    stored_numbers bigint[];
    surplus_ids tid[];
BEGIN
    WITH stored AS (
        SELECT row_id, recsys._make_ingest_row(
            NULL, item_id, customer_id, purchased_at, FALSE, order_id, source, quantity, amount, currency
        ) AS line
        FROM (
            SELECT * FROM recsys._purchase_rows WHERE order_id = ANY(ARRAY(SELECT order_id FROM unnest(rows)))
            UNION ALL
            SELECT line.* FROM (SELECT DISTINCT item_id, happened_at FROM unnest(rows) WHERE order_id IS NULL) AS keys,
                recsys._find_lines_by_time(keys.item_id, happened_at) AS line
            WHERE order_id IS NULL
        ) AS in_scope
        WHERE kind = 'purchases' AND mirror_id = own_mirror_id
        UNION ALL
        SELECT ctid, recsys._make_ingest_row(NULL, item_id, customer_id, rated_at, rating => rating) FROM recsys.ratings
        WHERE kind = 'ratings' AND item_id = ANY(ARRAY(SELECT item_id FROM unnest(rows))) AND mirror_id = own_mirror_id
    ),
    paired AS (
        SELECT array_agg(row_id) FILTER (WHERE row_id IS NOT NULL) AS row_ids, count(row_id) AS stored_count,
            array_agg((line).row_no) FILTER (WHERE row_id IS NULL) AS row_numbers,
            -- Equal ratings count once.
            least(count(*) - count(row_id), CASE kind WHEN 'ratings' THEN 1 END) AS kept_count
        FROM (TABLE stored UNION ALL SELECT NULL, line FROM unnest(rows) AS line WHERE status IS NULL) AS both_sides
        GROUP BY recsys._hash_row(line, (line).customer_id, (line).quantity, (line).happened_at),
            (line).order_id, (line).amount, (line).currency
    )
    SELECT ARRAY(SELECT unnest(row_numbers[:stored_count] || row_numbers[kept_count + 1:]) FROM paired),
        ARRAY(SELECT unnest(row_ids[kept_count + 1:]) FROM paired)
    INTO stored_numbers, surplus_ids;

    rows := ARRAY(SELECT line FROM unnest(rows) AS line WHERE row_no NOT IN (SELECT unnest(stored_numbers)));
    removed_count := recsys._delete_rows(kind, surplus_ids);
END;
$$;

COMMENT ON FUNCTION recsys._compare_mirrored_rows IS
'Internal: for the ingest step. Drops from rows what the mirror has stored, and deletes what rows no longer include.';

-- earlier_sales is the synced part of _sum_sales from before the chunk was written.
CREATE OR REPLACE FUNCTION recsys._update_synced_returns(order_ids text[], earlier_sales jsonb)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    WITH sales AS MATERIALIZED (
        SELECT source, order_id, item_id, buyer_id, earlier.sold_units AS earlier_units, later.sold_units, is_synced,
            coalesce(earlier.sold_at, later.sold_at) AS sold_at
        FROM jsonb_to_recordset(earlier_sales) AS earlier (
            source text COLLATE "C", order_id text COLLATE "C", item_id text COLLATE "C", buyer_id text COLLATE "C",
            sold_units numeric, sold_at timestamptz
        )
        FULL JOIN recsys._sum_sales(order_ids) AS later USING (source, order_id, item_id, buyer_id)
        WHERE earlier.sold_units IS DISTINCT FROM later.sold_units
    ),
    -- Some sources report a return by lowering the quantity of its line.
    lowered AS (
        INSERT INTO recsys._returns (customer_id, source, order_id, item_id, reporter, quantity)
        SELECT nullif(buyer_id, ''), source, order_id, item_id, 'source', units
        FROM sales, LATERAL (
            SELECT greatest(earlier_units - sold_units, -coalesce(sum(quantity), 0)) AS units
            FROM recsys._reported_returns AS report
            WHERE (report.order_id, report.source, report.item_id, report.buyer_id, reporter)
                = (sales.order_id, sales.source, sales.item_id, sales.buyer_id, 'source')
        ) AS change
        WHERE is_synced AND earlier_units IS NOT NULL AND units <> 0
    )
    -- A return follows its sale to another customer.
    UPDATE recsys._returns AS report SET customer_id = nullif(arrived.buyer_id, '')
    FROM sales AS departed INNER JOIN sales AS arrived USING (source, order_id, item_id)
    WHERE departed.sold_units IS NULL AND arrived.earlier_units IS NULL AND arrived.is_synced
        AND recsys._is_same_time(departed.sold_at, arrived.sold_at) AND report.order_id = ANY(order_ids)
        AND (report.source, report.order_id, report.item_id) = (departed.source, departed.order_id, departed.item_id)
        AND coalesce(recsys._normalize_customer_id(report.customer_id), '') = departed.buyer_id;

    PERFORM recsys._deduplicate_returns(order_ids);
END;
$$;

COMMENT ON FUNCTION recsys._update_synced_returns IS 'Internal: updates the returns of order_ids after a sync.';

CREATE OR REPLACE FUNCTION recsys._write_source_rows(
    source_kind text, rows recsys._ingest_row[], is_first boolean, OUT added bigint, OUT removed bigint
)
LANGUAGE plpgsql SECURITY DEFINER
%(plan_for_batches)s
SET lock_timeout = '3s'
AS $$
DECLARE
    options recsys._ingest_options := ROW(
        'mirror', (SELECT mirror_id FROM recsys.mirrors WHERE kind = source_kind), is_first, NULL, NULL, NULL
    );
    order_ids text[] := CASE WHEN NOT is_first THEN ARRAY(SELECT DISTINCT order_id FROM unnest(rows)) END;
    earlier_sales jsonb;
    skipped recsys._ingest_row[];
BEGIN
    PERFORM recsys._abort_on_lock_conflict(), recsys._acquire_exclusive_lock('load');
    -- The first copy needs a rebuild in any case, and logging its chunks would add a fifth to its time.
    PERFORM recsys._record_bulk_write() WHERE is_first AND cardinality(rows) > 10000;
    IF source_kind = 'items' THEN
        SELECT * INTO added, removed, skipped FROM recsys._write_source_items(rows);
    ELSE
        -- New orders delay nobody. But a merge must not move a row between its comparison and its deletion.
        IF array_position(order_ids, NULL) > 0 OR EXISTS (SELECT FROM recsys.purchases WHERE order_id = ANY(order_ids))
        THEN
            PERFORM recsys._acquire_exclusive_lock('load end'), recsys._deduplicate_returns(order_ids);
            earlier_sales := (
                SELECT coalesce(jsonb_agg(sale), '[]') FROM recsys._sum_sales(order_ids) AS sale WHERE is_synced
            );
        END IF;
        SELECT stored_count, removed_count, result.skipped INTO added, removed, skipped
        FROM recsys._ingest_rows(source_kind, rows, options) AS result;
        IF earlier_sales IS NOT NULL OR removed > 0 THEN
            PERFORM recsys._update_synced_returns(order_ids, earlier_sales);
        END IF;
        PERFORM recsys._delete_unlisted_items(ARRAY(SELECT DISTINCT item_id FROM unnest(rows) WHERE status IS NULL))
        WHERE source_kind = 'purchases';
    END IF;

    DELETE FROM recsys.sync_rejects
    WHERE kind = source_kind AND NOT is_first AND (recsys._hash_mirror_key(order_id, item_id, happened_at) IN (
        SELECT recsys._hash_mirror_key(order_id, item_id, CASE source_kind WHEN 'purchases' THEN happened_at END)
        FROM unnest(rows)
    )) IS TRUE;
    INSERT INTO recsys.sync_rejects (kind, customer_id, order_id, item_id, happened_at, reason)
    SELECT source_kind, customer_id, order_id, item_id, CASE source_kind WHEN 'purchases' THEN happened_at END,
        fields #>> '{}'
    FROM unnest(skipped) WHERE status = 'rejected';
END;
$$;

COMMENT ON FUNCTION recsys._write_source_rows IS 'Internal: makes our copy of some groups of a source equal to rows.';

CALL recsys._allow('{builder}', 'EXECUTE', '{_write_source_rows}');
CALL recsys._allow('{analyst, app}', 'SELECT', '{sync_rejects}');

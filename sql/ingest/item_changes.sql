-- A change from a catalogue (seen_at is NULL) overwrites the item. One from an order file fills its NULL fields, and
-- overwrites only what order files have written: the text if it is newer, and the price if it has more sales.
CREATE OR REPLACE FUNCTION recsys._merge_item_change(
    change recsys._item_changes, item recsys.items, described recsys._described_items,
    OUT merged recsys.items, OUT provenance recsys._described_items
)
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    preserved jsonb := '{}';
    sale_count integer := coalesce(change.price_sales, 0);
    is_newer boolean := change.seen_at > described.seen_at;
BEGIN
    IF change.seen_at IS NOT NULL AND item.item_id IS NULL THEN
        provenance := (change.item_id, change.seen_at, sale_count);
    ELSIF change.seen_at IS NOT NULL THEN
        preserved := jsonb_strip_nulls(to_jsonb(item));
        IF described.item_id IS NOT NULL THEN
            provenance := (change.item_id, greatest(change.seen_at, described.seen_at), described.price_sales);
            preserved := preserved - CASE WHEN is_newer THEN '{title, category, creator}'::text[] ELSE '{}' END;
            IF NOT is_newer AND described.price_sales > 0 THEN
                NULL;  -- An older file does not affect the price.
            ELSIF (change.fields -> 'price') = (preserved -> 'price') THEN
                provenance.price_sales := least(described.price_sales + sale_count, 10);
            ELSIF sale_count >= described.price_sales THEN
                preserved := preserved - 'price';
                provenance.price_sales := sale_count;
            ELSE
                provenance.price_sales := described.price_sales - sale_count;
            END IF;
        END IF;
    END IF;
    merged := jsonb_populate_record(item, change.fields || preserved || jsonb_build_object('item_id', change.item_id));
END;
$$;

COMMENT ON FUNCTION recsys._merge_item_change IS 'Internal: returns item after change, and its _described_items row.';

-- Skips locked items, so that it cannot deadlock with a checkout.
CREATE OR REPLACE FUNCTION recsys._apply_item_changes(OUT applied integer, OUT remain boolean)
LANGUAGE plpgsql
%(plan_for_lookups)s
SET lock_timeout = '50ms'
AS $$
DECLARE
    changes recsys._item_changes[];
    locked_ids text[];
    applied_ids text[];
    provenance_rows recsys._described_items[];
BEGIN
    PERFORM pg_advisory_xact_lock(recsys._get_lock_key('item_changes'));
    changes := ARRAY(
        SELECT DISTINCT ON (item_id) change
        FROM (
            SELECT change, item_id, change_id FROM recsys._item_changes AS change ORDER BY change_id LIMIT 1000
        ) AS oldest
        ORDER BY item_id, change_id
    );
    locked_ids := ARRAY(
        SELECT item_id FROM recsys.items WHERE item_id = ANY(ARRAY(SELECT item_id FROM unnest(changes)))
        FOR NO KEY UPDATE SKIP LOCKED
    );

    WITH
        planned AS MATERIALIZED (
            SELECT change.change_id, item_id, items AS item, items.item_id IS NULL AS is_new, result.*,
                -- A change from a catalogue restores a deleted item. One from an order file does not.
                change.seen_at IS NOT NULL AND EXISTS (
                    SELECT FROM recsys._deleted_items WHERE item_id = change.item_id OFFSET 0
                ) AS stays_deleted
            FROM unnest(changes) AS change
            LEFT JOIN recsys.items USING (item_id)
            LEFT JOIN recsys._described_items AS described USING (item_id)
            CROSS JOIN recsys._merge_item_change(change, items, described) AS result
            WHERE items.item_id IS NULL OR item_id IN (SELECT unnest(locked_ids))
        ),
        updated AS (
            UPDATE recsys.items SET (%(item_columns)s) = (SELECT %(item_columns)s FROM (SELECT (merged).*) AS new)
            FROM planned
            WHERE items.item_id = planned.item_id AND NOT is_new AND merged <> item
        ),
        inserted AS (
            INSERT INTO recsys.items (item_id, %(item_columns)s)
            SELECT item_id, %(item_columns)s
            FROM (SELECT (merged).* FROM planned WHERE is_new AND NOT stays_deleted) AS new
            ON CONFLICT DO NOTHING RETURNING item_id
        ),
        completed AS (SELECT * FROM planned WHERE NOT is_new OR stays_deleted OR item_id IN (TABLE inserted)),
        dequeued AS (DELETE FROM recsys._item_changes WHERE change_id = ANY(ARRAY(SELECT change_id FROM completed)))
    SELECT count(*), array_agg(item_id), array_agg(provenance) FILTER (WHERE (provenance).item_id IS NOT NULL)
    INTO applied, applied_ids, provenance_rows
    FROM completed;

    DELETE FROM recsys._described_items WHERE item_id = ANY(applied_ids);
    INSERT INTO recsys._described_items (item_id, seen_at, price_sales)
    SELECT item_id, seen_at, price_sales FROM unnest(provenance_rows);
    remain := EXISTS (SELECT FROM recsys._item_changes ORDER BY change_id);
EXCEPTION WHEN lock_not_available THEN
    applied := 0;
    remain := TRUE;
END;
$$;

COMMENT ON FUNCTION recsys._apply_item_changes IS 'Internal: applies up to 1,000 rows of _item_changes to items.';

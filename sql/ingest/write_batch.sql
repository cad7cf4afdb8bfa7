CREATE OR REPLACE FUNCTION recsys.write_batch(kind text, batch_id text, rows jsonb)
RETURNS boolean
LANGUAGE plpgsql
%(plan_for_lookups)s
AS $$
BEGIN
    PERFORM recsys._require(
        kind IN ('purchases', 'ratings', 'events', 'items'),
        format('kind must be purchases, ratings, events or items, not %L.', kind)
    );
    PERFORM recsys._require(batch_id <> '', 'batch_id must not be NULL or empty.');
    PERFORM count(*) FROM recsys._validate_batch_rows(
        rows, kind,
        ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = ('recsys.' || kind)::regclass AND attnum > 0)
    );
    IF NOT recsys._is_new_batch(kind, batch_id, rows) THEN
        RETURN FALSE;
    ELSIF kind = 'items' THEN
        PERFORM recsys._require(count(*) = count(fields ->> 'item_id'), 'item_id must not be NULL.')
        FROM jsonb_array_elements(rows) AS fields;
        PERFORM recsys._write_items(rows);
    ELSE
        PERFORM recsys._add_rows(kind, rows);
    END IF;
    RETURN TRUE;
END;
$$;

COMMENT ON FUNCTION recsys.write_batch IS
'Atomically stores rows, a JSON array of objects, in the table kind: purchases, ratings, events or items. '
'batch_id is an idempotency key: returns false, and stores nothing, if the batch was already stored.';

CREATE OR REPLACE FUNCTION recsys._write_items(rows jsonb)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    -- If rows repeats an item_id, the last value of each field is used.
    changes jsonb := (
        SELECT jsonb_object_agg(item_id, fields)
        FROM (
            SELECT item ->> 'item_id' AS item_id, jsonb_object_agg(key, value ORDER BY ordinal) AS fields
            FROM jsonb_array_elements(rows) WITH ORDINALITY AS elements (item, ordinal), jsonb_each(item)
            GROUP BY 1
        ) AS merged
    );
    item_ids text[] := ARRAY(SELECT jsonb_object_keys(changes) COLLATE "C" ORDER BY 1);
BEGIN
    -- Inserts or locks the rows in item_id order, so that two batches cannot deadlock.
    INSERT INTO recsys.items (item_id) SELECT unnest(item_ids)
    ON CONFLICT (item_id) DO UPDATE SET title = items.title WHERE FALSE;

    UPDATE recsys.items SET (%(item_columns)s) = (
        SELECT %(item_columns)s FROM jsonb_populate_record(items, changes -> items.item_id)
    )
    WHERE item_id = ANY(item_ids);
END;
$$;

COMMENT ON FUNCTION recsys._write_items IS
'Internal: upserts rows into items, changing only the fields that they have.';

CALL recsys._allow('{app}', 'EXECUTE', '{write_batch}');

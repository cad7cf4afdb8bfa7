-- Changes to items are queued, and written after the commit in short batches, so that no checkout waits.

-- An item that a checkout has locked goes with a later sync.
CREATE OR REPLACE FUNCTION recsys._remove_items(item_ids text[], OUT removed bigint)
LANGUAGE plpgsql
AS $$
BEGIN
    DELETE FROM recsys.items
    WHERE item_id = ANY(ARRAY(SELECT item_id FROM recsys.items WHERE item_id = ANY(item_ids) FOR UPDATE SKIP LOCKED));
    GET DIAGNOSTICS removed = ROW_COUNT;
    DELETE FROM recsys._mirrored_items AS known
    WHERE item_id = ANY(item_ids) AND NOT EXISTS (SELECT FROM recsys.items WHERE item_id = known.item_id OFFSET 0);
END;
$$;

COMMENT ON FUNCTION recsys._remove_items IS 'Internal: deletes item_ids from the catalogue, and returns how many.';

CREATE OR REPLACE FUNCTION recsys._write_source_items(
    rows recsys._ingest_row[], OUT added bigint, OUT removed bigint, OUT rejected recsys._ingest_row[]
)
LANGUAGE plpgsql
AS $$
DECLARE
    repeated_ids text[] := ARRAY(SELECT item_id FROM unnest(rows) GROUP BY item_id HAVING count(*) > 1);
BEGIN
    rejected := ARRAY(
        SELECT line FROM unnest(rows) AS line WHERE status = 'rejected'
        UNION ALL
        SELECT recsys._make_ingest_row(0, item_id, status => 'rejected', fields => '"item_id has several rows"')
        FROM unnest(repeated_ids) AS item_id
    );
    DELETE FROM recsys._item_changes WHERE (item_id IN (SELECT item_id FROM unnest(rows))) IS TRUE;

    WITH valid AS MATERIALIZED (
        SELECT item_id, fields FROM unnest(rows) WHERE status IS NULL AND item_id NOT IN (SELECT unnest(repeated_ids))
    ),
    listed AS (INSERT INTO recsys._mirrored_items (item_id) SELECT item_id FROM valid ON CONFLICT DO NOTHING)
    INSERT INTO recsys._item_changes (item_id, fields)
    -- An item that comes back gets the columns that it had and that the source lacks.
    SELECT item_id,
        coalesce((SELECT fields FROM recsys._deleted_items WHERE item_id = valid.item_id LIMIT 1), '{}') || fields
    FROM valid
    WHERE NOT EXISTS (
        SELECT FROM recsys.items WHERE item_id = valid.item_id AND jsonb_populate_record(items, fields) = items OFFSET 0
    );
    GET DIAGNOSTICS added = ROW_COUNT;
    removed := recsys._remove_items(ARRAY(SELECT item_id FROM unnest(rows) WHERE status = 'deleted'));
END;
$$;

COMMENT ON FUNCTION recsys._write_source_items IS
'Internal: queues the items in rows, and deletes those that are gone.';

-- An item that was sold and is not in the connected catalogue may have been deleted before any sync saw it.
CREATE OR REPLACE FUNCTION recsys._delete_unlisted_items(item_ids text[])
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    item_ids := ARRAY(
        SELECT id FROM unnest(item_ids) AS id
        WHERE EXISTS (SELECT FROM recsys.mirrors WHERE kind = 'items')
            AND NOT EXISTS (SELECT FROM recsys._mirrored_items WHERE item_id = id COLLATE "C" OFFSET 0)
            AND NOT EXISTS (SELECT FROM recsys.items WHERE item_id = id COLLATE "C" AND is_charge OFFSET 0)
            AND id NOT IN (
                SELECT item_id FROM recsys.sync_rejects WHERE kind = 'items'
                UNION ALL
                SELECT fields ->> 'group_id' FROM recsys._item_changes WHERE fields ->> 'group_id' IS NOT NULL
            )
    );
    PERFORM recsys._remove_items(item_ids) WHERE item_ids <> '{}';
    INSERT INTO recsys._deleted_items (item_id)
    SELECT id FROM unnest(item_ids) AS id WHERE NOT EXISTS (SELECT FROM recsys._lookup_group(id) OFFSET 0);
END;
$$;

COMMENT ON FUNCTION recsys._delete_unlisted_items IS 'Internal: deletes those of item_ids that the items source lacks.';

CREATE OR REPLACE FUNCTION recsys._write_queued_items()
RETURNS boolean
LANGUAGE sql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
RETURN (SELECT applied > 0 AND remain FROM recsys._apply_item_changes());

COMMENT ON FUNCTION recsys._write_queued_items IS 'Internal: the last step of a sync. True if it must be repeated.';

CALL recsys._allow('{builder}', 'EXECUTE', '{_write_queued_items}');

-- An item can be recommended without a row in items, so a deleted row needs a tombstone to stay excluded.
-- An id has one tombstone, except on a logical subscriber, which may also hold the publisher's equal one.
CREATE OR REPLACE FUNCTION recsys._replace_item_tombstone(item recsys.items)
RETURNS void
LANGUAGE plpgsql
SET enable_seqscan = off  -- A plan cached while _deleted_items was empty would scan it for each deleted row.
AS $$
BEGIN
    DELETE FROM recsys._deleted_items WHERE item_id = item.item_id;
    INSERT INTO recsys._deleted_items (item_id, group_id, is_charge, fields)
    SELECT item.item_id, group_id, is_charge, jsonb_strip_nulls(to_jsonb(standard_columns))
    FROM (SELECT %(item_columns)s FROM (SELECT (item).*) AS all_columns) AS standard_columns;
END;
$$;

COMMENT ON FUNCTION recsys._replace_item_tombstone IS 'Internal: stores item in _deleted_items.';

CREATE OR REPLACE FUNCTION recsys._record_item_tombstone()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        PERFORM recsys._replace_item_tombstone(items) FROM recsys.items;
    ELSE
        PERFORM recsys._replace_item_tombstone(old);
    END IF;
    RETURN NULL;
END;
$$;

COMMENT ON FUNCTION recsys._record_item_tombstone IS 'Internal: adds deleted or renamed items to _deleted_items.';

CREATE OR REPLACE FUNCTION recsys._purge_item_tombstones()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    DELETE FROM recsys._deleted_items
    WHERE NOT EXISTS (SELECT FROM recsys.items) AND NOT EXISTS (SELECT FROM recsys.purchases)
        AND NOT EXISTS (SELECT FROM recsys.ratings);
    RETURN NULL;
END;
$$;

COMMENT ON FUNCTION recsys._purge_item_tombstones IS 'Internal: clears _deleted_items once all input data is deleted.';

CREATE OR REPLACE VIEW recsys._charges AS
SELECT item_id FROM recsys.items
WHERE is_charge
UNION ALL
SELECT deleted.item_id FROM recsys._deleted_items AS deleted
WHERE deleted.is_charge AND NOT EXISTS (
    SELECT FROM recsys.items
    WHERE items.item_id = deleted.item_id
    OFFSET 0
);

COMMENT ON VIEW recsys._charges IS 'Internal: the items that are charges, or were when their row was deleted.';

CALL recsys._allow('{analyst, app}', 'SELECT', '{_charges}');

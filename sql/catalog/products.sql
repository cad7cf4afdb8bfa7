-- A deleted item keeps its group_id, so its purchases still count for the other variants of the group.
CREATE OR REPLACE VIEW recsys._catalogue AS
SELECT item_id, group_id FROM recsys.items
UNION ALL
SELECT item_id, group_id FROM recsys._deleted_items;

COMMENT ON VIEW recsys._catalogue IS 'Internal: the current and the deleted items.';

-- Defines which items are one product. A group_id refers to its variants, unless it is also an item_id.
CREATE OR REPLACE FUNCTION recsys._lookup_group(id text)
RETURNS TABLE (group_id text, is_item boolean)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
AS $$
    SELECT group_id, TRUE FROM recsys.items WHERE item_id = id
    UNION ALL
    SELECT group_id, FALSE FROM recsys._catalogue WHERE group_id = id
    UNION ALL
    SELECT group_id, TRUE FROM recsys._deleted_items WHERE item_id = id
    LIMIT 1
$$;

COMMENT ON FUNCTION recsys._lookup_group IS 'Internal: the group of an item or group id. No row if id is unknown.';

CREATE OR REPLACE FUNCTION recsys._is_group(id text)
RETURNS boolean
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE
AS $$
BEGIN
    RETURN EXISTS (SELECT FROM recsys._lookup_group(id) WHERE NOT is_item);
END;
$$;

COMMENT ON FUNCTION recsys._is_group IS 'Internal: whether id is a group_id and not an item_id.';

CREATE OR REPLACE FUNCTION recsys._list_aliases(id text)
RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    variant_group_id text := (SELECT group_id FROM recsys._lookup_group(id));
BEGIN
    RETURN CASE WHEN variant_group_id IS NULL THEN ARRAY[id] ELSE ARRAY(
        SELECT item_id FROM recsys._catalogue WHERE group_id = variant_group_id
        UNION ALL
        SELECT variant_group_id WHERE recsys._is_group(variant_group_id)
    ) END;
END;
$$;

COMMENT ON FUNCTION recsys._list_aliases IS 'Internal: the variant ids and the group id of the product of id.';

CREATE OR REPLACE FUNCTION recsys._expand_group_id(id text, has_variants boolean)
RETURNS text[]
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN has_variants AND recsys._is_group(id) THEN recsys._list_aliases(id) ELSE ARRAY[id] END;

COMMENT ON FUNCTION recsys._expand_group_id IS 'Internal: _list_aliases(id) if id is a group, or else only id.';

CREATE OR REPLACE FUNCTION recsys._lookup_item(id text)
RETURNS SETOF recsys.items
LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
AS $$
    SELECT * FROM recsys.items WHERE item_id = id
    UNION ALL
    SELECT * FROM recsys.items WHERE group_id = (SELECT group_id FROM recsys._lookup_group(id))
    LIMIT 1
$$;

COMMENT ON FUNCTION recsys._lookup_item IS 'Internal: the items row of id, or else of one variant in its group.';

-- A variant without sales, or added since the last refresh, resolves to the product of its group.
CREATE OR REPLACE FUNCTION recsys._lookup_product(id text)
RETURNS SETOF recsys._product_stats
LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
AS $$
    SELECT * FROM recsys._product_stats WHERE product_id = (SELECT product_id FROM recsys.item_stats WHERE item_id = id)
    UNION ALL
    SELECT * FROM recsys._product_stats WHERE group_id = (SELECT group_id FROM recsys._lookup_group(id))
    LIMIT 1
$$;

COMMENT ON FUNCTION recsys._lookup_product IS 'Internal: the _product_stats row of an item or group id.';

CALL recsys._allow('{analyst, app}', 'SELECT', '{_catalogue, _deleted_items, _product_stats}');

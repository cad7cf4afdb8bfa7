CREATE OR REPLACE FUNCTION recsys._delete_events(customer_id text, item_id text, kind text)
RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
%(plan_for_lookups)s
AS $$
DECLARE
    ids text[] := recsys._list_id_spellings(customer_id);
BEGIN
    PERFORM recsys._require(
        kind IN ('view', 'cart', 'wishlist', 'dismiss', 'ignore'),
        format('kind must be view, cart, wishlist, dismiss or ignore, not %L.', kind)
    );
    DELETE FROM recsys.events
    WHERE events.customer_id = ANY(ids) AND events.item_id = _delete_events.item_id
        AND events.kind = _delete_events.kind;
    RETURN FOUND;
END;
$$;

COMMENT ON FUNCTION recsys._delete_events IS 'Internal: implements undo_event, with the owner''s privileges.';

CREATE OR REPLACE FUNCTION recsys.undo_event(customer_id anycompatible, item_id text, kind text)
RETURNS boolean
LANGUAGE sql
AS 'SELECT recsys._delete_events($1::pg_catalog.text, $2, $3)';

COMMENT ON FUNCTION recsys.undo_event(anycompatible, text, text) IS
'Deletes the events of customer_id for item_id that are of kind, such as dismiss. Returns whether there were any.';

CALL recsys._allow('{app}', 'EXECUTE', '{undo_event, _delete_events}');

CREATE OR REPLACE FUNCTION recsys._move_customer_rows(old_ids text[], new_id text)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    old_ids := array_remove(old_ids, new_id);
    UPDATE recsys.purchases SET customer_id = new_id WHERE customer_id = ANY(old_ids);
    UPDATE recsys.ratings SET customer_id = new_id WHERE customer_id = ANY(old_ids);
    UPDATE recsys.events SET customer_id = new_id WHERE customer_id = ANY(old_ids);
    UPDATE recsys.cancelled_orders SET customer_id = new_id WHERE customer_id = ANY(old_ids);
    UPDATE recsys._returns SET customer_id = new_id WHERE customer_id = ANY(old_ids);
    UPDATE recsys.sync_rejects SET customer_id = new_id FROM unnest(old_ids) AS old_id WHERE customer_id = old_id;
    DELETE FROM recsys._customer_vectors WHERE customer_id = ANY(old_ids);
    DELETE FROM recsys.segment_members WHERE customer_id = ANY(old_ids);

    new_id := recsys._normalize_customer_id(new_id);
    UPDATE recsys.impressions SET customer_id = new_id, shown_to = coalesce(shown_to, customer_id)
    WHERE impression_id = ANY(ARRAY(
        SELECT impression_id FROM recsys.impressions WHERE customer_id = ANY(array_remove(old_ids, new_id))
        -- The lock order of record_clicks, so that the two cannot deadlock. The sum avoids a scan of the primary key.
        ORDER BY impression_id + 0 FOR UPDATE
    ));
END;
$$;

COMMENT ON FUNCTION recsys._move_customer_rows IS
'Internal: changes customer_id from old_ids to new_id in every table.';

CREATE OR REPLACE FUNCTION recsys._move_rows(from_id text, into_id text)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
%(plan_for_lookups)s
AS $$
DECLARE
    old_ids text[];
    old_targets text[];
    new_id text;
    merge_target text;
BEGIN
    PERFORM
        recsys._require(from_id <> '', 'from_id must not be NULL or empty.'),
        recsys._require(into_id <> '', 'into_id must not be NULL or empty.');

    -- Waits only for the last step of a load or sync, which applies the merges that committed before it.
    PERFORM recsys._acquire_shared_locks('load end'), set_config('recsys.has_merged', 'on', TRUE);
    PERFORM recsys._acquire_exclusive_lock(name)
    FROM (SELECT recsys._get_customer_lock_name(unnest(ARRAY[from_id, into_id])) AS name ORDER BY name) AS lock_names;

    old_ids := recsys._list_id_spellings(from_id);
    -- An earlier merge may name a spelling of from_id that has no rows.
    old_targets := ARRAY(SELECT merged.into_id FROM recsys._find_merged_ids(_move_rows.from_id) AS merged);
    new_id := recsys.customer_key(into_id);
    -- Another transaction may merge into_id while this one waits for its lock, so resolve the target again.
    FOR hop IN 1..10 LOOP
        merge_target := recsys._get_merge_target(new_id);
        EXIT WHEN merge_target IS NULL OR merge_target = ANY(old_targets);
        new_id := merge_target;
        PERFORM recsys._acquire_exclusive_lock(recsys._get_customer_lock_name(new_id));
    END LOOP;
    old_ids := array_remove(old_ids, new_id);

    PERFORM recsys._move_customer_rows(old_ids, new_id), recsys._queue_merge_check(old_ids);

    -- Prevents cycles and chains: every from_id maps directly to an id that has not been merged.
    DELETE FROM recsys.merged_customers AS merged
    WHERE merged.from_id = ANY(recsys._list_id_spellings(new_id)) AND merged.into_id = ANY(old_targets);
    UPDATE recsys.merged_customers AS merged SET into_id = new_id WHERE merged.into_id = ANY(old_targets);
    INSERT INTO recsys.merged_customers (from_id, into_id) SELECT unnest(old_ids), new_id;
END;
$$;

COMMENT ON FUNCTION recsys._move_rows IS 'Internal: merges from_id into into_id, with the owner''s privileges.';

CREATE OR REPLACE FUNCTION recsys.merge_customers(from_id anycompatible, into_id text)
RETURNS void
LANGUAGE sql
AS 'SELECT recsys._move_rows($1::pg_catalog.text, $2)';

COMMENT ON FUNCTION recsys.merge_customers(anycompatible, text) IS
'Permanently moves the purchases, ratings, events and impressions of from_id to into_id.';

CALL recsys._allow('{app}', 'EXECUTE', '{merge_customers, _move_rows}');

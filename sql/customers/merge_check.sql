-- A writer and a merge can't see each other's uncommitted rows, and neither may wait for the other. So each checks
-- again when it commits, and the later of the two moves the rows.

CREATE OR REPLACE FUNCTION recsys._get_merge_target(customer_id text)
RETURNS text
LANGUAGE plpgsql STABLE STRICT SECURITY DEFINER
%(plan_for_lookups)s
AS $$
BEGIN
    RETURN (
        SELECT into_id FROM recsys._erasure_salt, recsys._list_owner_changes(salt, customer_id)
        ORDER BY changed_at DESC
        LIMIT 1
    );
END;
$$;

COMMENT ON FUNCTION recsys._get_merge_target IS 'Internal: returns the id that has customer_id''s new rows, or NULL.';

CREATE OR REPLACE FUNCTION recsys._queue_merge_check(customer_ids text[])
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    row_id tid;
BEGIN
    -- The deferred trigger still fires for the deleted row.
    INSERT INTO recsys._commit_checks (customer_ids) VALUES (customer_ids) RETURNING ctid INTO row_id;
    DELETE FROM recsys._commit_checks WHERE ctid = row_id;
END;
$$;

COMMENT ON FUNCTION recsys._queue_merge_check IS 'Internal: has _check_merges run for customer_ids at commit.';

CREATE OR REPLACE FUNCTION recsys._check_merges()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
%(plan_for_lookups)s
AS $$
BEGIN
    PERFORM recsys._move_customer_rows(recsys._list_id_spellings(from_id), into_id)
    FROM (
        SELECT from_id, recsys._get_merge_target(from_id) AS into_id FROM recsys.merged_customers
        WHERE from_id = ANY(ARRAY(SELECT recsys._normalize_customer_id(unnest(new.customer_ids))))
        GROUP BY from_id
    ) AS merged
    WHERE into_id IS NOT NULL;
    RETURN NULL;
END;
$$;

COMMENT ON FUNCTION recsys._check_merges IS 'Internal: moves the rows that a transaction left under a merged id.';

CALL recsys._allow('{analyst, app}', 'EXECUTE', '{_get_merge_target}');

CREATE OR REPLACE FUNCTION recsys.undo_rating(customer_id text, item_id text, rated_at timestamptz)
RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
%(plan_for_lookups)s
AS $$
DECLARE
    spellings text[] := recsys._list_id_spellings(customer_id);
BEGIN
    DELETE FROM recsys.ratings
    WHERE rating_id = ANY(ARRAY(
        SELECT rated.rating_id
        -- Uses the index on customer_id, because a best seller has far more ratings than a customer.
        FROM (SELECT * FROM recsys.ratings WHERE ratings.customer_id = ANY(spellings) OFFSET 0) AS rated
        WHERE rated.item_id = undo_rating.item_id AND rated.rated_at = undo_rating.rated_at
    ));
    RETURN FOUND;
END;
$$;

COMMENT ON FUNCTION recsys.undo_rating IS
'Deletes the rating of item_id by customer_id at rated_at, so an earlier one applies. Returns whether it existed.';

CREATE OR REPLACE FUNCTION recsys.remove_rating(customer_id text, item_id text)
RETURNS boolean
LANGUAGE sql SECURITY DEFINER
%(plan_for_requests)s
AS $$
    WITH deleted AS (
        DELETE FROM recsys.ratings WHERE customer_id = ANY(recsys._list_id_spellings($1)) AND (item_id = $2) IS TRUE
        RETURNING 1
    )
    SELECT EXISTS (TABLE deleted)
$$;

COMMENT ON FUNCTION recsys.remove_rating IS
'Deletes all ratings of item_id by customer_id. Returns whether there were any.';

CALL recsys._allow('{app}', 'EXECUTE', '{undo_rating, remove_rating}');

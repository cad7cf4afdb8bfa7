-- Applies the data reductions of user-based filtering: the settings user_min_items, user_sample,
-- user_drop_popular, user_drop_rare and user_by_category.
CREATE OR REPLACE VIEW recsys._live_vectors AS
WITH history AS (
    SELECT
        item_id COLLATE "C" AS item_id,
        interest,
        max(customer_id COLLATE "C") OVER (PARTITION BY buyer) AS customer_id,
        count(*) OVER (PARTITION BY buyer) AS item_count
    FROM recsys._list_interests(merge_spellings => TRUE)
    WHERE guest IS NULL AND interest <> 0
),

frequencies AS (
    SELECT
        history.item_id,
        -- Logarithmic, so that one shared rare item does not outweigh the rest of a history.
        ln(1 + (SELECT count(DISTINCT every_row.customer_id) FROM history AS every_row) / count(*)::double precision)
            AS item_weight,
        (row_number() OVER (ORDER BY count(*) DESC, history.item_id ASC) - 0.5) / count(*) OVER () AS rank_fraction
    FROM history
    GROUP BY history.item_id
),

reduced AS (
    SELECT
        history.customer_id,
        history.item_id,
        CASE WHEN config.user_by_category THEN coalesce(items.category, '') ELSE '' END AS part,
        history.interest,
        frequencies.item_weight
    FROM history
    INNER JOIN frequencies USING (item_id)
    INNER JOIN recsys.settings AS config ON config.only_row
    LEFT JOIN recsys.items USING (item_id)
    WHERE
        history.item_count >= config.user_min_items
        AND (hashtextextended(history.customer_id, 3) & 1048575) < config.user_sample * 1048576
        AND frequencies.rank_fraction BETWEEN config.user_drop_popular AND 1 - config.user_drop_rare
)

SELECT
    *,
    interest * item_weight / sqrt(sum((interest * item_weight) ^ 2) OVER (PARTITION BY customer_id, part)) AS component
FROM reduced;

COMMENT ON VIEW recsys._live_vectors IS 'Internal: each customer as a unit vector, weighted by inverse item frequency.';

CREATE OR REPLACE VIEW recsys._vectors AS
SELECT * FROM recsys._customer_vectors
UNION ALL
SELECT * FROM recsys._live_vectors
WHERE NOT EXISTS (SELECT FROM recsys._customer_vectors);

COMMENT ON VIEW recsys._vectors IS 'Internal: the stored vectors or, until there are any, the live ones.';

CREATE OR REPLACE FUNCTION recsys.store_customer_vectors()
RETURNS void
LANGUAGE plpgsql
%(plan_for_scans)s
SET work_mem = '128MB'
AS $$
BEGIN
    -- These locks don't block readers. An erasure or a merge waits, and then deletes from the new rows.
    PERFORM recsys._acquire_exclusive_lock('classic');
    LOCK recsys._customer_vectors IN SHARE ROW EXCLUSIVE MODE;
    DELETE FROM recsys._customer_vectors;
    INSERT INTO recsys._customer_vectors (customer_id, item_id, part, interest, item_weight, component)
    SELECT customer_id, item_id, part, interest, item_weight, component FROM recsys._live_vectors;
    ANALYZE recsys._customer_vectors;
END;
$$;

COMMENT ON FUNCTION recsys.store_customer_vectors IS
'Stores a snapshot of the customer vectors, which makes the user_based method fast.';

CALL recsys._allow('{analyst, app}', 'SELECT', '{_customer_vectors, _live_vectors, _vectors}');

CREATE OR REPLACE FUNCTION recsys._count_rows(relation regclass)
RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
    row_count bigint;
BEGIN
    -- A monitor calls this every minute, so a large table is counted from a sample of its pages.
    EXECUTE format('SELECT count(*) * 100 / $1 FROM %s TABLESAMPLE SYSTEM ($1) REPEATABLE (0)', relation)
    INTO row_count USING recsys._compute_sample_percent(relation, 100000000);
    RETURN row_count;
END;
$$;

COMMENT ON FUNCTION recsys._count_rows IS 'Internal: counts the rows of relation. Above 100 MB it is an estimate.';

CREATE OR REPLACE FUNCTION recsys._compute_sample_percent(relation regclass, sample_bytes bigint)
RETURNS real
LANGUAGE sql
RETURN least(100.0 * sample_bytes / greatest(pg_relation_size(relation), 1), 100);

COMMENT ON FUNCTION recsys._compute_sample_percent IS 'Internal: returns sample_bytes as a percentage of relation.';

-- No index starts with purchased_at, so a large table is sampled, and its best sellers and pending items are probed.
CREATE OR REPLACE FUNCTION recsys._find_newest_order_time()
RETURNS timestamptz
LANGUAGE sql
AS $$
    SELECT coalesce(
        greatest(
            (
                SELECT max(purchased_at) FROM recsys.purchases
                TABLESAMPLE SYSTEM (recsys._compute_sample_percent('recsys.purchases', 20000000)) REPEATABLE (0)
                WHERE purchased_at <= now()
            ),
            (
                SELECT max((
                    SELECT max(purchased_at) FROM recsys.purchases
                    WHERE purchases.item_id = candidate.item_id AND purchased_at <= now()
                ))
                FROM (
                    (SELECT item_id FROM recsys.shelves WHERE shelf = 'shop' ORDER BY popularity DESC LIMIT 5000)
                    UNION
                    (SELECT item_id FROM recsys.pending ORDER BY written_at DESC LIMIT 1000)
                ) AS candidate
            )
        ),
        recsys._get_model_clock()  -- For a database with ratings and no purchases.
    )
$$;

COMMENT ON FUNCTION recsys._find_newest_order_time IS 'Internal: returns the latest purchased_at up to now().';

-- A customer is accepted only if their smallest item_id is in the sample, so long histories are not oversampled.
CREATE OR REPLACE FUNCTION recsys._sample_customers(size integer)
RETURNS SETOF text
LANGUAGE sql
AS $$
    SELECT customer_id
    FROM (
        SELECT * FROM (
            SELECT customer_id, min(item_id) AS item_id
            FROM (
                SELECT customer_id, item_id FROM recsys.purchases
                TABLESAMPLE SYSTEM (recsys._compute_sample_percent('recsys.purchases', 20000000)) REPEATABLE (0)
                UNION ALL
                SELECT customer_id, item_id FROM recsys.ratings
                TABLESAMPLE SYSTEM (recsys._compute_sample_percent('recsys.ratings', 20000000)) REPEATABLE (0)
            ) AS sampled_rows
            WHERE customer_id IS NOT NULL
            GROUP BY customer_id
        ) AS sampled
        ORDER BY hashtext(customer_id)
        OFFSET 0
    ) AS sampled
    WHERE item_id = least(
        (SELECT min(purchases.item_id) FROM recsys.purchases WHERE purchases.customer_id = sampled.customer_id),
        (SELECT min(ratings.item_id) FROM recsys.ratings WHERE ratings.customer_id = sampled.customer_id)
    )
    LIMIT size
$$;

COMMENT ON FUNCTION recsys._sample_customers IS 'Internal: returns a roughly uniform sample of size customer ids.';

CREATE OR REPLACE FUNCTION recsys.status(
    sample integer DEFAULT 200,
    OUT purchases bigint,
    OUT ratings bigint,
    OUT events bigint,
    OUT catalogue_items bigint,
    OUT rebuilt_at timestamptz,
    OUT updated_at timestamptz,
    OUT age_seconds double precision,
    OUT running text,
    OUT pending bigint,
    OUT pending_since timestamptz,
    OUT waiting_best_sellers bigint,
    OUT items_without_fallback double precision,
    OUT customers_without_fallback double precision,
    OUT newest_order_at timestamptz,
    OUT synced_at timestamptz
)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET jit = off
SET work_mem = '64MB'
AS $$
BEGIN
    purchases := recsys._count_rows('recsys.purchases');
    ratings := recsys._count_rows('recsys.ratings');
    events := recsys._count_rows('recsys.events');
    catalogue_items := recsys._count_rows('recsys.items');
    newest_order_at := recsys._find_newest_order_time();
    synced_at := (SELECT min(mirrors.synced_at) FROM recsys.mirrors);

    rebuilt_at := (SELECT finished_at FROM recsys._served_rebuild);
    updated_at := (SELECT finished_at FROM recsys.builds WHERE state = 'done' ORDER BY build_id DESC LIMIT 1);
    age_seconds := date_part('epoch', clock_timestamp() - updated_at);
    running := (SELECT kind || ': ' || stage FROM recsys._latest_build WHERE state = 'running');
    IF NOT pg_is_in_recovery() AND NOT recsys._is_build_alive() THEN
        running := NULL;
    END IF;
    SELECT count(*), min(written_at) INTO pending, pending_since FROM recsys.pending;
    waiting_best_sellers := (SELECT count(*) FROM recsys._dirty_products);

    items_without_fallback := (
        SELECT avg(((SELECT count(*) FROM recsys.similar_to(item_id, fallback => FALSE)) = 10)::integer)
        FROM (
            SELECT item_id FROM recsys.item_stats
            TABLESAMPLE SYSTEM (recsys._compute_sample_percent('recsys.item_stats', 5000000)) REPEATABLE (0)
            ORDER BY hashtext(item_id)
            LIMIT sample
        ) AS sampled
    );
    customers_without_fallback := (
        SELECT avg(((SELECT count(*) FROM recsys.recommend(id, fallback => FALSE)) = 10)::integer)
        FROM recsys._sample_customers(sample) AS id
    );
END;
$$;

COMMENT ON FUNCTION recsys.status IS
'Row counts, the model''s age, pending changes, and the share of sampled lists of ten that need no fallback.';

CALL recsys._allow('{any}', 'EXECUTE', '{status}');

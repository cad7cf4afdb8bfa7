-- Step 1. Who each row belongs to today, given the spellings of emails, merges and erasures.

-- Merges and erasures form one history for each id. An erasure is a merge into nobody, with a NULL into_id.
CREATE OR REPLACE FUNCTION recsys._list_owner_changes(salt uuid, customer_id text)
RETURNS TABLE (changed_at timestamptz, into_id text)
LANGUAGE sql STABLE
AS $$
    SELECT merged_at, into_id FROM recsys.merged_customers WHERE from_id = recsys._normalize_customer_id(customer_id)
    UNION ALL
    SELECT unnest(coalesce(times, ARRAY[erased_at])), NULL
    FROM recsys._erasures
    WHERE salt IS NOT NULL AND digest = ANY(ARRAY[
        recsys._compute_erasure_digest(salt, 'customer', recsys._normalize_customer_id(customer_id)),
        -- Version 0.1.0 folded the case of non-ASCII letters differently.
        CASE WHEN strpos(customer_id, '@') > 1 AND length(customer_id) < octet_length(customer_id) THEN
            recsys._compute_erasure_digest(salt, 'customer', recsys._to_lower_case(customer_id))
        END
    ])
$$;

COMMENT ON FUNCTION recsys._list_owner_changes IS 'Internal: returns the merges and erasures of customer_id.';

CREATE OR REPLACE FUNCTION recsys._is_order_erased(salt uuid, source text, order_id text, happened_at timestamptz)
RETURNS boolean
LANGUAGE plpgsql STABLE STRICT
AS $$
DECLARE
    order_key text := recsys._make_order_key(source, recsys._strip_order_suffix(order_id));
    known_time timestamptz := CASE WHEN isfinite(happened_at) THEN happened_at END;
BEGIN
    RETURN EXISTS (
        SELECT FROM recsys._erasures
        WHERE digest = recsys._compute_erasure_digest(salt, 'order', order_key) AND (
            known_time IS NULL
            OR EXISTS (SELECT FROM unnest(times) AS placed_at WHERE recsys._is_same_time(placed_at, known_time))
        )
        UNION ALL
        -- Version 0.2.0 hashed the day with the number, and stored no times.
        SELECT FROM recsys._erasures
        WHERE digest = recsys._compute_erasure_digest(
            salt, 'order', timezone('UTC', known_time)::date - date '2000-01-01' || order_key
        )
    );
END;
$$;

COMMENT ON FUNCTION recsys._is_order_erased IS
'Internal: whether an erased customer had this order. happened_at is -infinity if unknown.';

-- An email is stored in lower case, unless a plain INSERT has stored another spelling.
CREATE OR REPLACE FUNCTION recsys._find_stored_spelling(given_id text)
RETURNS TABLE (stored_id text)
LANGUAGE sql STABLE ROWS 1
AS $$
    SELECT CASE
        WHEN strpos(given_id, '@') <= 1 THEN given_id
        WHEN length(given_id) < octet_length(given_id) THEN recsys.customer_key(recsys._normalize_customer_id(given_id))
        ELSE coalesce((
            SELECT max(customer_id) FROM (
                SELECT customer_id FROM recsys._customer_rows
                WHERE strpos(customer_id, '@') > 1 AND customer_id <> lower(customer_id)
                    AND lower(customer_id) = lower(given_id COLLATE "C")
                OFFSET 0
            ) AS spelling
        ), recsys._normalize_customer_id(given_id))
    END
$$;

COMMENT ON FUNCTION recsys._find_stored_spelling IS 'Internal: returns the id under which to store given_id.';

CREATE OR REPLACE FUNCTION recsys._find_owner_change(line recsys._ingest_row, times timestamptz[], into_ids text[])
RETURNS TABLE (into_id text, is_later boolean)
LANGUAGE sql STABLE ROWS 1
AS $$
    SELECT into_id, is_later
    FROM (SELECT unnest(times), unnest(into_ids)) AS change (changed_at, into_id)
    CROSS JOIN LATERAL (
        SELECT NOT line.is_live AND changed_at >= coalesce(line.happened_at, '-infinity') + CASE
            -- A new order with a bare date may be from the end of the day of the erasure.
            WHEN into_id IS NULL AND line.order_id IS NOT NULL AND recsys._is_bare_date(line.happened_at)
                THEN interval '1 day'
            ELSE '0'
        END AS is_later
    ) AS compared
    WHERE times IS NOT NULL
    ORDER BY CASE WHEN is_later THEN changed_at END, changed_at DESC
    LIMIT 1
$$;

COMMENT ON FUNCTION recsys._find_owner_change IS 'Internal: returns the first change after line, or else the last.';

CREATE OR REPLACE FUNCTION recsys._resolve_owners(INOUT rows recsys._ingest_row[])
LANGUAGE plpgsql SECURITY DEFINER
%(plan_for_batches)s
AS $$
DECLARE
    -- NULL if nobody has been erased.
    salt uuid := (SELECT salt FROM recsys._erasure_salt WHERE EXISTS (SELECT FROM recsys._erasures));
    has_changes boolean := salt IS NOT NULL OR EXISTS (SELECT FROM recsys.merged_customers);
    customer_ids text[] := ARRAY(SELECT DISTINCT customer_id FROM unnest(rows));
BEGIN
    IF has_changes OR strpos(customer_ids::text, '@') > 0 THEN
        rows := ARRAY(
            WITH customers AS MATERIALIZED (
                SELECT given_id COLLATE "C", stored_id, times, into_ids,
                    array_position(into_ids, NULL) > 0 AS was_erased
                FROM unnest(customer_ids) AS given_id
                CROSS JOIN LATERAL recsys._find_stored_spelling(given_id)
                CROSS JOIN LATERAL (
                    SELECT array_agg(changed_at) AS times, array_agg(into_id) AS into_ids
                    FROM recsys._list_owner_changes(salt, given_id) WHERE has_changes
                ) AS history
            )
            SELECT ROW(
                CASE WHEN is_later THEN into_id ELSE coalesce(into_id, stored_id) END,
                coalesce(former_customer_id, CASE WHEN into_id IS NOT NULL THEN customer_id END),
                order_id,
                CASE
                    WHEN salt IS NULL OR status = 'deleted' THEN status
                    -- An undated order may be from before or after the erasure, so it is stored as a guest's.
                    WHEN is_later AND into_id IS NULL AND (order_id IS NULL OR happened_at IS NOT NULL) THEN 'erased'
                    -- The writer may have removed the customer from the order, or know them by two ids.
                    WHEN customer_id IS NULL OR was_erased OR former_customer_id IS NOT NULL AND EXISTS (
                        SELECT FROM recsys._list_owner_changes(salt, former_customer_id) WHERE into_id IS NULL OFFSET 0
                    ) THEN CASE
                        -- A return is later than its order, so an erased customer's is matched by number alone.
                        WHEN into_id IS NULL AND recsys._is_order_erased(salt, source, order_id, CASE
                            WHEN happened_at IS NULL OR was_erased AND quantity < 0 THEN '-infinity' ELSE happened_at
                        END) THEN 'erased'
                        ELSE status
                    END
                    ELSE status
                END,
                order_no, %(ingest_payload)s
            )::recsys._ingest_row
            FROM unnest(rows) AS line
            LEFT JOIN customers ON customer_id = given_id
            LEFT JOIN LATERAL recsys._find_owner_change(line, times, into_ids) AS change ON TRUE
        );
        customer_ids := ARRAY(SELECT DISTINCT customer_id FROM unnest(rows));
    END IF;
    PERFORM recsys._queue_merge_check(customer_ids);
END;
$$;

COMMENT ON FUNCTION recsys._resolve_owners IS
'Internal: gives each of rows its customer of today, or the status erased.';

CALL recsys._allow('{app}', 'EXECUTE', '{_resolve_owners}');

-- Step 2. Which rows are one order, and which stored order that is. This is the one definition of an order's
-- identity: its source and number, with its customer or, for a guest, its time.

CREATE OR REPLACE FUNCTION recsys._strip_order_suffix(order_id text)
RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN regexp_replace(order_id, ' ~[0-9]{1,15}$', '');

COMMENT ON FUNCTION recsys._strip_order_suffix IS 'Internal: returns the number, 7, of an order stored as 7 ~2.';

CREATE OR REPLACE FUNCTION recsys._get_order_suffix(order_id text)
RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(substring(order_id, ' ~([0-9]{1,15})$')::bigint, 1);

COMMENT ON FUNCTION recsys._get_order_suffix IS 'Internal: returns 2 for an order stored as 7 ~2, and 1 for 7.';

CREATE OR REPLACE FUNCTION recsys._compute_buyer_tag(customer_id text)
RETURNS smallint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN hashtextextended(lower(customer_id COLLATE "C"), 0) & 4095;

COMMENT ON FUNCTION recsys._compute_buyer_tag IS
'Internal: returns a 12-bit hash of customer_id, by which version 0.2.0 stored the customer of a cancellation.';

CREATE OR REPLACE VIEW recsys._order_lines AS
SELECT
    ctid AS row_id, source, order_id, customer_id, NULL::smallint AS buyer_tag, item_id, purchased_at,
    quantity, amount, currency, mirror_id
FROM recsys.purchases
UNION ALL
SELECT NULL, source, order_id, customer_id, buyer_tag, item_id, placed_at, NULL, NULL, NULL, NULL  -- noqa: AL03
FROM recsys.cancelled_orders;

COMMENT ON VIEW recsys._order_lines IS 'Internal: purchases, and cancellations with a NULL row_id.';

CALL recsys._allow('{app}', 'SELECT', '{_order_lines}');

CREATE OR REPLACE FUNCTION recsys._find_stored_lines(order_source text, number text)
RETURNS SETOF recsys._stored_line
LANGUAGE sql STABLE ROWS 5
AS $$
    SELECT NULL::bigint, row_id, order_source COLLATE "C", number COLLATE "C", order_id, customer_id, buyer_tag,
        item_id, purchased_at, quantity, amount, currency, mirror_id
    FROM recsys._order_lines
    WHERE order_id >= number COLLATE "C" AND order_id < (number || ' ~:') COLLATE "C"
        AND coalesce(source, '') = order_source COLLATE "C"
        AND (order_id = number COLLATE "C" OR recsys._strip_order_suffix(order_id) = number COLLATE "C") IS TRUE
    OFFSET 0
$$;

COMMENT ON FUNCTION recsys._find_stored_lines IS 'Internal: returns the purchases and cancellations of a number.';

CREATE OR REPLACE FUNCTION recsys._group_orders(rows recsys._ingest_row[], stored recsys._stored_line[])
RETURNS TABLE (line recsys._ingest_row, placed_at timestamptz)
LANGUAGE sql STABLE
AS $$
    WITH sales AS (
        SELECT source, order_id, item_id, min(customer_id) AS buyer_id, min(happened_at) AS sold_at
        FROM (
            SELECT source, order_id, item_id, customer_id, happened_at FROM unnest(rows) WHERE quantity > 0
            UNION ALL
            SELECT source, order_number, item_id, customer_id, happened_at FROM unnest(stored) WHERE quantity > 0
        ) AS sale
        WHERE EXISTS (SELECT FROM unnest(rows) WHERE least(quantity, amount) < 0 AND customer_id IS NULL)
        GROUP BY source, order_id, item_id
        HAVING count(DISTINCT coalesce(customer_id, happened_at::text, '')) = 1
    ),
    -- A return without a customer belongs to the earlier sale of its number and item, if there is only one.
    attached AS (
        SELECT given.*, coalesce(customer_id, buyer_id) AS owner_id, coalesce(sold_at, happened_at) AS placed_at
        FROM unnest(rows) AS given
        LEFT JOIN sales ON (given.source, given.order_id, given.item_id) = (sales.source, sales.order_id, sales.item_id)
            AND quantity <= 0 AND least(quantity, amount) < 0 AND customer_id IS NULL AND happened_at >= sold_at
    ),
    receipts AS (
        SELECT *, count(*) FILTER (WHERE is_new_receipt) OVER by_time AS receipt_no
        FROM (
            SELECT *, owner_id IS NULL AND NOT recsys._is_same_time(previous_at, placed_at) AS is_new_receipt
            FROM (
                SELECT *, lag(placed_at) OVER by_time AS previous_at FROM attached
                WINDOW by_time AS (PARTITION BY source, order_id, owner_id ORDER BY placed_at)
            ) AS ordered
        ) AS marked
        WINDOW by_time AS (PARTITION BY source, order_id, owner_id ORDER BY placed_at)
    )
    SELECT ROW(
        owner_id, former_customer_id, order_id, status,
        min(abs(row_no)) OVER (PARTITION BY source, order_id, owner_id, receipt_no), %(ingest_payload)s
    )::recsys._ingest_row, placed_at
    FROM receipts
$$;

COMMENT ON FUNCTION recsys._group_orders IS 'Internal: gives each of rows an order_no, and the time of its sale.';

CREATE OR REPLACE FUNCTION recsys._is_merged_into(old_id text, new_id text)
RETURNS boolean
LANGUAGE plpgsql STABLE STRICT SECURITY DEFINER
%(plan_for_lookups)s
AS $$
BEGIN
    RETURN new_id IN (
        SELECT recsys._normalize_customer_id(into_id) FROM recsys.merged_customers WHERE from_id = old_id
    );
END;
$$;

COMMENT ON FUNCTION recsys._is_merged_into IS 'Internal: whether old_id was ever merged into new_id, both normalized.';

CALL recsys._allow('{app}', 'EXECUTE', '{_is_merged_into}');

-- A lower rank is a surer match. Two known customers never match, unless the incoming order names both ids.
CREATE OR REPLACE FUNCTION recsys._compare_orders(new recsys._order_summary, old recsys._order_summary, mode text)
RETURNS TABLE (match_rank integer, is_same_customer boolean, has_same_items boolean, seconds_apart double precision)
LANGUAGE sql STABLE ROWS 1
AS $$
    SELECT
        CASE
            WHEN is_same_customer THEN CASE WHEN is_same_time THEN 1 ELSE 4 END
            -- A shared browser's order may have been stored before its id was merged again.
            WHEN is_same_moment AND is_subset AND recsys._is_merged_into(new.former_customer_id, old.customer_id)
                THEN 2
            WHEN known_count = 2 AND (old.customer_id = new.former_customer_id) IS NOT TRUE THEN NULL
            -- An undated cancellation of a customer's order says nothing about a guest's dated one.
            WHEN old.customer_id IS NOT NULL AND old.item_ids IS NULL AND old.times = '{NULL}'
                AND new.customer_id IS NULL AND new.times[1] IS NOT NULL THEN NULL
            WHEN NOT is_same_time THEN CASE WHEN has_same_items AND mode = 'export' THEN 3 END
            WHEN new.is_cancelled AND old.customer_id IS NOT NULL THEN CASE WHEN has_same_items THEN 2 END
            WHEN known_count = 0 AND (is_same_moment OR is_subset OR mode = 'append') THEN 1
            WHEN is_subset OR (is_same_moment AND shares_item) THEN 2
        END,
        is_same_customer, has_same_items, seconds_apart
    FROM (
        SELECT
            bool_or(recsys._is_same_time(new_time, old_time)) AS is_same_time,
            bool_or(new_time = old_time AND NOT recsys._is_bare_date(new_time)) AS is_same_moment,
            min(abs(date_part('epoch', new_time - old_time))) AS seconds_apart
        FROM (SELECT unnest(new.times)) AS new_times (new_time),
            LATERAL (SELECT unnest(old.times)) AS old_times (old_time)
    ) AS times,
    -- A cancellation of a whole order has no item_ids.
    LATERAL (
        SELECT
            (new.customer_id = old.customer_id OR old.buyer_tag IN (
                recsys._compute_buyer_tag(new.customer_id), recsys._compute_buyer_tag(new.former_customer_id)
            )) IS TRUE AS is_same_customer,
            num_nonnulls(new.customer_id, coalesce(old.customer_id, old.buyer_tag::text)) AS known_count,
            (new.item_ids @> old.item_ids AND new.item_ids <@ old.item_ids) IS NOT FALSE AS has_same_items,
            ((new.item_ids || new.parent_item_ids) @> old.item_ids OR new.item_ids <@ old.item_ids) IS NOT FALSE
                AS is_subset,
            (new.item_ids || new.parent_item_ids) && old.item_ids AS shares_item
    ) AS contents
$$;

COMMENT ON FUNCTION recsys._compare_orders IS 'Internal: whether the order new may be old. match_rank is NULL if not.';

CREATE OR REPLACE FUNCTION recsys._match_orders(
    incoming recsys._order_summary[], stored recsys._order_summary[], mode text
)
RETURNS TABLE (order_no bigint, summary_no bigint, order_id text)
LANGUAGE sql STABLE
AS $$
    -- A till may reuse a number every day, so only orders with the same customer or a near day are compared.
    WITH incoming_keys AS MATERIALIZED (
        SELECT new, unnest(ARRAY(
            SELECT unnest(ARRAY[
                coalesce(moment::date::text, 'any'), (moment::date - 1)::text, (moment::date + 1)::text, 'undated',
                recsys._compute_buyer_tag(new.customer_id)::text
            ])
            FROM unnest(new.times) AS moment GROUP BY 1
        )) AS key
        FROM unnest(incoming) AS new
    ),
    stored_keys AS MATERIALIZED (
        SELECT old, unnest(ARRAY[
            coalesce(times[1]::date::text, 'undated'), 'any',
            coalesce(buyer_tag, recsys._compute_buyer_tag(customer_id))::text
        ]) AS key
        FROM unnest(stored) AS old
    ),
    pairs AS MATERIALIZED (
        SELECT DISTINCT ON ((new).summary_no, (old).summary_no) new, old
        FROM incoming_keys INNER JOIN stored_keys USING (key)
        WHERE ((new).source, (new).order_number) = ((old).source, (old).order_number)
    ),
    compared AS (
        SELECT (new).summary_no AS order_no, (old).summary_no, (old).order_id, (old).customer_id, comparison.*,
            abs(date_part('timezone', (new).times[1])) AS zone_offset,
            count(*) FILTER (WHERE match_rank = 3) OVER (PARTITION BY seconds_apart) AS shifted_count,
            (old).times = '{NULL}' AND (old).item_ids IS NULL AND NOT (new).is_cancelled AS is_guess
        FROM pairs, recsys._compare_orders(new, old, mode) AS comparison
        WHERE match_rank IS NOT NULL
    ),
    claimed AS (
        SELECT *, rank() OVER (
            PARTITION BY summary_no ORDER BY is_guess, match_rank, has_same_items DESC, seconds_apart
        ) AS claim_no
        FROM compared
        -- Rank 3 is one order read in two time zones: if the shift is this load's offset, or several orders share it.
        WHERE match_rank <> 3 OR seconds_apart = zone_offset
            OR (shifted_count >= 3 AND seconds_apart <= 14 * 3600 AND seconds_apart::bigint % 1800 = 0)
    ),
    named AS (
        SELECT *, first_value(order_id) OVER best AS best_order_id,
            first_value(customer_id) OVER best AS best_customer_id
        FROM claimed
        WHERE claim_no = 1
        WINDOW best AS (
            PARTITION BY order_no ORDER BY match_rank, has_same_items DESC, seconds_apart, customer_id, summary_no
        )
    )
    -- Only the same customer joins an incoming order to two stored ones.
    SELECT order_no, summary_no, best_order_id FROM named
    WHERE is_same_customer OR (order_id = best_order_id AND (customer_id <> best_customer_id) IS NOT TRUE)
$$;

COMMENT ON FUNCTION recsys._match_orders IS 'Internal: pairs incoming with stored orders, and gives the id to keep.';

-- An order keeps its stored id. In a file, a new order whose number is taken becomes "7 ~2". So does an appended
-- guest's, since only the id keeps two guests apart.
CREATE OR REPLACE FUNCTION recsys._assign_order_ids(
    INOUT rows recsys._ingest_row[], INOUT stored recsys._stored_line[], mode text, OUT renumbered_count bigint
)
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    WITH lines AS MATERIALIZED (
        -- A source's return must not be attached to another writer's sale, which the source would then replace.
        SELECT (line).*, placed_at FROM recsys._group_orders(rows, CASE WHEN mode <> 'mirror' THEN stored END)
    ),
    stored_lines AS MATERIALIZED (
        SELECT *, dense_rank() OVER (
            ORDER BY source, order_number, order_id, customer_id, buyer_tag, placed_at::date, row_id IS NULL
        ) AS summary_no
        FROM (
            -- A guest's return belongs to its sale, whatever its own day.
            SELECT *, coalesce(CASE WHEN quantity < 0 AND customer_id IS NULL THEN
                min(happened_at) FILTER (WHERE quantity > 0) OVER (PARTITION BY source, order_id, customer_id, item_id)
            END, happened_at) AS placed_at
            FROM unnest(stored)
        ) AS dated
    ),
    matches AS MATERIALIZED (
        SELECT * FROM recsys._match_orders(ARRAY(
            SELECT ROW(
                order_no, source, order_id, NULL, recsys._normalize_customer_id(customer_id),
                recsys._normalize_customer_id(max(former_customer_id)), NULL,
                ARRAY[min(placed_at)] || array_agg(DISTINCT happened_at), array_agg(item_id), array_agg(parent_item_id),
                bool_or(status IN ('cancelled', 'voided')) IS TRUE
            )::recsys._order_summary
            FROM lines GROUP BY order_no, source, order_id, customer_id
        ), ARRAY(
            SELECT ROW(
                summary_no, source, order_number, order_id, recsys._normalize_customer_id(customer_id), NULL, buyer_tag,
                array_agg(DISTINCT happened_at), array_agg(item_id) FILTER (WHERE row_id IS NOT NULL), NULL, NULL
            )::recsys._order_summary
            FROM stored_lines GROUP BY summary_no, source, order_number, order_id, customer_id, buyer_tag
        ), mode)
    ),
    suffixes AS (
        SELECT source, order_number AS order_id,
            max(recsys._get_order_suffix(substr(order_id, length(order_number) + 1))) AS last_suffix
        FROM stored_lines GROUP BY source, order_number
    ),
    -- A shared browser's order stays with the customer who has it. Only a source moves it.
    owners AS (
        SELECT order_no, min(old.customer_id) AS stored_customer_id
        FROM (
            SELECT DISTINCT order_no, customer_id, former_customer_id FROM lines WHERE former_customer_id IS NOT NULL
        ) AS new
        INNER JOIN (
            SELECT DISTINCT matches.order_no, customer_id FROM stored_lines INNER JOIN matches USING (summary_no)
        ) AS old USING (order_no)
        WHERE mode <> 'mirror' AND old.customer_id <> new.customer_id AND recsys._is_merged_into(
            recsys._normalize_customer_id(former_customer_id), recsys._normalize_customer_id(old.customer_id)
        )
        GROUP BY order_no
    ),
    orders AS MATERIALIZED (
        SELECT order_no, stored_id, CASE WHEN needs_own_id THEN
            coalesce(last_suffix, 0) + row_number() OVER (PARTITION BY source, order_id, needs_own_id ORDER BY order_no)
        END AS suffix
        FROM (
            SELECT order_no, source, lines.order_id, min(matches.order_id) AS stored_id,
                count(matches.order_id) = 0 AND (
                    mode = 'export' OR mode = 'append' AND bool_or(customer_id IS NULL AND NOT is_live AND quantity > 0)
                ) AS needs_own_id
            FROM lines LEFT JOIN matches USING (order_no)
            GROUP BY order_no, source, lines.order_id
        ) AS incoming
        LEFT JOIN suffixes USING (source, order_id)
    )
    SELECT
        ARRAY(
            SELECT ROW(
                coalesce(stored_customer_id, customer_id), former_customer_id,
                coalesce(
                    CASE WHEN mode <> 'mirror' THEN stored_id END, order_id || ' ~' || nullif(suffix, 1), order_id
                ),
                status, order_no, %(ingest_payload)s
            )::recsys._ingest_row
            FROM lines INNER JOIN orders USING (order_no) LEFT JOIN owners USING (order_no)
        ),
        ARRAY(
            SELECT ROW(
                matches.order_no, row_id, source, order_number, line.order_id, customer_id, buyer_tag, item_id,
                happened_at, quantity, amount, currency, mirror_id
            )::recsys._stored_line
            FROM stored_lines AS line INNER JOIN matches USING (summary_no)
        ),
        (SELECT count(*) FROM orders WHERE suffix > 1)
    INTO rows, stored, renumbered_count;
END;
$$;

COMMENT ON FUNCTION recsys._assign_order_ids IS
'Internal: gives rows their order_no and final order_id, and reduces stored to the lines of those orders.';

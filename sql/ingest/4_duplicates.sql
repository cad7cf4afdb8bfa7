-- Step 4. What to keep where an incoming row and a stored one are the same.

-- A connected source replaces every other account of its orders. Of two files, the fuller account of an item wins,
-- whichever came first. An appended line is a duplicate only of an equal line.
CREATE OR REPLACE FUNCTION recsys._deduplicate_orders(
    INOUT rows recsys._ingest_row[], stored recsys._stored_line[], mode text, reuses_numbers boolean,
    OUT removed_count bigint
)
LANGUAGE plpgsql
AS $$
DECLARE
    -- A return is kept only if the source has its sale.
    replaced_ids tid[] := ARRAY(
        SELECT row_id FROM unnest(stored)
        WHERE mode = 'mirror' AND (quantity > 0 OR quantity < 0 AND (order_no, item_id) NOT IN (
            SELECT order_no, item_id FROM unnest(rows) WHERE status IS NULL
        ))
    );
BEGIN
    WITH lines AS MATERIALIZED (
        SELECT *, concat(
            CASE
                -- Each return may be in a different file, so returns are told apart by their time.
                WHEN quantity < 0 THEN concat('return ', date_trunc('minute', happened_at))
                -- A regular customer may get the same number on two days.
                WHEN reuses_numbers OR mode = 'append' THEN happened_at::date::text
            END,
            CASE mode WHEN 'append' THEN ' ' || trim_scale(quantity) END
        ) AS line_key
        FROM (
            SELECT order_no, item_id, parent_item_id, customer_id, former_customer_id, happened_at, quantity, currency,
                row_no, NULL::tid AS row_id, NULL::integer AS mirror_id
            FROM unnest(rows) WHERE recsys._is_storable(status) AND NOT is_live
            UNION ALL
            SELECT order_no, item_id, NULL, customer_id, NULL, happened_at, quantity, currency, NULL, row_id, mirror_id
            FROM unnest(stored) WHERE row_id IS NOT NULL
        ) AS both_sides
        WHERE mode <> 'mirror'
    ),
    accounts AS MATERIALIZED (
        SELECT order_no, item_id, line_key, row_id IS NULL AS is_incoming, min(parent_item_id) AS parent_item_id,
            ARRAY[
                count(mirror_id), count(*), abs(sum(quantity)),
                count(customer_id) - 2 * count(row_id) FILTER (WHERE customer_id = former_id),
                count(happened_at), count(currency)
            ] AS fullness,
            count(*) AS line_count, array_agg(row_no ORDER BY row_no) AS row_numbers, array_agg(row_id) AS row_ids
        FROM (SELECT *, max(former_customer_id) OVER (PARTITION BY order_no) AS former_id FROM lines) AS line
        GROUP BY 1, 2, 3, 4
    ),
    overlaps_found AS MATERIALIZED (
        SELECT old.row_ids, CASE mode WHEN 'append' THEN new.row_numbers[:old.line_count] ELSE new.row_numbers END,
            mode = 'export' AND (new.fullness > old.fullness OR new.item_id <> old.item_id) AS is_replaced
        -- A line that is stored under its parent product is replaced by its variant's.
        FROM (SELECT *, unnest(ARRAY[item_id, nullif(parent_item_id, item_id)]) AS stored_item_id FROM accounts) AS new
        INNER JOIN accounts AS old
            ON (new.order_no, stored_item_id, new.line_key) = (old.order_no, old.item_id, old.line_key)
        WHERE new.is_incoming AND NOT old.is_incoming AND (new.item_id = old.item_id OR old.fullness[1] = 0 AND (
            (old.order_no, old.item_id) NOT IN (SELECT order_no, item_id FROM accounts WHERE is_incoming)
        ))
    )
    SELECT
        ARRAY(
            SELECT line FROM unnest(rows) AS line
            WHERE row_no NOT IN (SELECT unnest(row_numbers) FROM overlaps_found WHERE NOT is_replaced) AND NOT (
                recsys._is_storable(status) AND mode <> 'mirror'
                AND order_no IN (SELECT order_no FROM unnest(stored) WHERE mirror_id IS NOT NULL)
                AND (quantity > 0 OR (order_no, item_id) NOT IN (SELECT order_no, item_id FROM unnest(stored)))
            )
        ),
        replaced_ids || ARRAY(SELECT unnest(row_ids) FROM overlaps_found WHERE is_replaced)
    INTO rows, replaced_ids;

    removed_count := recsys._delete_rows('purchases', replaced_ids);
END;
$$;

COMMENT ON FUNCTION recsys._deduplicate_orders IS
'Internal: drops stored lines from rows, and deletes those that rows replace.';

CREATE OR REPLACE VIEW recsys._purchase_rows AS
SELECT ctid AS row_id, customer_id, item_id, order_id, quantity, purchased_at, source, amount, currency, mirror_id
FROM recsys.purchases;

COMMENT ON VIEW recsys._purchase_rows IS 'Internal: purchases, each with its ctid.';

CALL recsys._allow('{app}', 'SELECT', '{_purchase_rows}');

CREATE OR REPLACE FUNCTION recsys._find_lines_by_time(item text, moment timestamptz)
RETURNS SETOF recsys._purchase_rows
LANGUAGE sql STABLE ROWS 1
AS $$
    SELECT * FROM recsys._purchase_rows WHERE item_id = item COLLATE "C" AND purchased_at = moment
    UNION ALL
    SELECT * FROM recsys._purchase_rows WHERE item_id = item COLLATE "C" AND purchased_at IS NULL AND moment IS NULL
    OFFSET 0
$$;

COMMENT ON FUNCTION recsys._find_lines_by_time IS 'Internal: returns the purchases of item at moment, or undated ones.';

-- A customer's rows are found by customer and item, and a guest's by item and time.
CREATE OR REPLACE FUNCTION recsys._find_similar_rows(kind text, rows recsys._ingest_row[], adds_time boolean)
RETURNS TABLE (row_id tid, mirror_id integer, line recsys._ingest_row)
LANGUAGE sql STABLE
AS $$
    WITH keys AS (
        SELECT DISTINCT buyer_id COLLATE "C", item_id, event_kind, CASE buyer_id WHEN '' THEN moment END AS moment
        FROM (
            SELECT item_id, event_kind, happened_at, unnest(ARRAY[coalesce(customer_id, ''), former_customer_id])
            FROM unnest(rows)
        ) AS given (item_id, event_kind, happened_at, buyer_id),
            LATERAL (SELECT unnest(ARRAY[happened_at, CASE WHEN NOT adds_time THEN happened_at END])) AS times (moment)
        WHERE buyer_id IS NOT NULL
    )
    SELECT row_id, mirror_id, recsys._make_ingest_row(
        NULL, stored.item_id, customer_id, purchased_at, FALSE, order_id, source, quantity
    )
    FROM keys, LATERAL (
        SELECT * FROM recsys._purchase_rows WHERE (customer_id, item_id) = (buyer_id, keys.item_id)
        UNION ALL
        SELECT * FROM recsys._find_lines_by_time(keys.item_id, moment) WHERE buyer_id = '' AND customer_id IS NULL
        OFFSET 0
    ) AS stored
    WHERE kind = 'purchases'
    UNION ALL
    SELECT row_id, mirror_id, recsys._make_ingest_row(NULL, stored.item_id, customer_id, rated_at, rating => rating)
    FROM keys, LATERAL (
        SELECT ctid AS row_id, * FROM recsys.ratings WHERE (customer_id, item_id) = (buyer_id, keys.item_id) OFFSET 0
    ) AS stored
    WHERE kind = 'ratings'
    UNION ALL
    SELECT NULL, NULL, recsys._make_ingest_row(NULL, item_id, customer_id, occurred_at, event_kind => stored.kind)
    FROM (
        SELECT customer_id AS buyer_id, event_kind, min(happened_at) AS first_at, max(happened_at) AS last_at
        FROM unnest(rows) GROUP BY 1, 2
    ) AS span, LATERAL (
        SELECT * FROM recsys.events
        WHERE (customer_id, events.kind) = (buyer_id, event_kind) AND occurred_at BETWEEN first_at AND last_at
        UNION ALL
        SELECT * FROM recsys.events WHERE (customer_id, events.kind) = (buyer_id, event_kind) AND occurred_at IS NULL
        OFFSET 0
    ) AS stored
    WHERE _find_similar_rows.kind = 'events'
$$;

COMMENT ON FUNCTION recsys._find_similar_rows IS 'Internal: returns the stored rows of kind that rows may duplicate.';

CREATE OR REPLACE FUNCTION recsys._hash_row(
    line recsys._ingest_row, customer_id text, quantity numeric, happened_at timestamptz
)
RETURNS bigint
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT hash_record_extended(
        (line.source, line.item_id, line.rating, line.event_kind, nullif(customer_id, ''), quantity, happened_at), 0
    )
$$;

COMMENT ON FUNCTION recsys._hash_row IS 'Internal: hashes what line says, with this customer, quantity and time.';

-- Ratings, events and purchases without an order id are identified by all that they say, and match as a multiset.
CREATE OR REPLACE FUNCTION recsys._deduplicate_rows(
    kind text, INOUT rows recsys._ingest_row[], options recsys._ingest_options, OUT removed_count bigint
)
LANGUAGE plpgsql
AS $$
DECLARE
    duplicate_numbers bigint[];
    replaced_ids tid[];
BEGIN
    WITH stored AS MATERIALIZED (
        SELECT *, recsys._hash_row(line, (line).customer_id, (line).quantity, (line).happened_at) AS row_hash
        FROM recsys._find_similar_rows(kind, rows, options.adds_time IS TRUE)
        WHERE (mirror_id = options.mirror_id) IS NOT TRUE
            AND ((line).order_id IS NULL OR EXISTS (SELECT FROM unnest(rows) WHERE order_id IS NULL))
    ),
    incoming AS MATERIALIZED (
        SELECT line, recsys._is_storable(status) AS is_storable FROM unnest(rows) AS line
        WHERE EXISTS (TABLE stored) AND (status IN ('erased', 'rejected', 'deleted', 'waiting')) IS NOT TRUE
    ),
    equal AS MATERIALIZED (
        SELECT row_no, row_id
        FROM (
            SELECT *, row_number() OVER (PARTITION BY row_hash ORDER BY row_no) AS copy_no
            FROM (
                SELECT (line).row_no, recsys._hash_row(line, (line).customer_id, (line).quantity, (line).happened_at)
                FROM incoming WHERE is_storable AND (line).order_id IS NULL AND NOT (line).is_live
            ) AS hashed (row_no, row_hash)
        ) AS new
        INNER JOIN (
            SELECT row_id, row_hash, row_number() OVER (PARTITION BY row_hash) AS copy_no FROM stored
            WHERE (line).order_id IS NULL OR num_nulls((line).customer_id, (line).happened_at) = 0
        ) AS old USING (row_hash, copy_no)
        WHERE options.mode <> 'mirror'
    ),
    -- An app and a connected source each give a row their own time.
    synced AS MATERIALIZED (
        SELECT (new.line).row_no, row_id
        FROM incoming AS new
        INNER JOIN stored AS old ON recsys._hash_row(new.line, (new.line).customer_id, sign((new.line).quantity), NULL)
            = recsys._hash_row(old.line, (old.line).customer_id, sign((old.line).quantity), NULL)
        WHERE is_storable AND (options.mode = 'mirror' OR old.mirror_id IS NOT NULL)
            AND num_nulls((new.line).order_id, (old.line).order_id) > 0
            AND num_nulls((new.line).happened_at, (old.line).happened_at) <> 1
            AND recsys._is_same_time((new.line).happened_at, (old.line).happened_at)
    ),
    -- A stored line is replaced by the same line with its order, its real customer, or a column that was left out.
    -- It is deleted if the file shows a customer's dated line as unsold.
    earlier_forms AS (
        SELECT row_hash, count(DISTINCT (line).row_no) AS copy_count
        FROM incoming
        CROSS JOIN unnest(ARRAY[coalesce((line).customer_id, ''), (line).former_customer_id]) AS buyer_id
        CROSS JOIN unnest(ARRAY[(line).quantity, CASE WHEN options.adds_quantity THEN 1 END]) AS quantity
        CROSS JOIN unnest(
            ARRAY[(line).happened_at, CASE WHEN options.adds_time IS NOT TRUE THEN (line).happened_at END]
        ) AS moment
        CROSS JOIN recsys._hash_row(line, buyer_id, quantity, moment) AS row_hash
        WHERE options.mode = 'export' AND kind = 'purchases' AND num_nulls(buyer_id, quantity) = 0
            AND (line).row_no NOT IN (SELECT row_no FROM equal) AND CASE
                WHEN NOT is_storable THEN (line).order_id IS NULL AND num_nulls((line).customer_id, moment) = 0
                ELSE options.adds_quantity OR options.adds_time OR (line).order_id IS NULL OR moment IS NOT NULL
            END
        GROUP BY row_hash
    )
    SELECT
        ARRAY(SELECT row_no FROM equal UNION ALL SELECT row_no FROM synced WHERE options.mode <> 'mirror'),
        ARRAY(
            SELECT row_id FROM synced WHERE options.mode = 'mirror'
            UNION ALL
            SELECT row_id
            FROM (
                SELECT row_id, row_hash, row_number() OVER (PARTITION BY row_hash) AS copy_no FROM stored
                WHERE (line).order_id IS NULL AND mirror_id IS NULL AND row_id NOT IN (SELECT row_id FROM equal)
            ) AS unmatched
            INNER JOIN earlier_forms USING (row_hash)
            WHERE copy_no <= copy_count
        )
    INTO duplicate_numbers, replaced_ids;

    IF duplicate_numbers <> '{}' THEN
        rows := ARRAY(SELECT line FROM unnest(rows) AS line WHERE row_no NOT IN (SELECT unnest(duplicate_numbers)));
    END IF;
    removed_count := recsys._delete_rows(kind, replaced_ids);
END;
$$;

COMMENT ON FUNCTION recsys._deduplicate_rows IS 'Internal: as _deduplicate_orders, where one side has no order id.';

CREATE OR REPLACE FUNCTION recsys._delete_rows(kind text, row_ids tid[], OUT row_count bigint)
LANGUAGE plpgsql
AS $$
BEGIN
    row_count := 0;
    -- A writer that only appends has no DELETE privilege.
    IF row_ids <> '{}' THEN
        EXECUTE format('DELETE FROM recsys.%I WHERE ctid = ANY($1)', kind) USING row_ids;
        GET DIAGNOSTICS row_count = ROW_COUNT;
    END IF;
END;
$$;

COMMENT ON FUNCTION recsys._delete_rows IS 'Internal: deletes row_ids from the table kind, and returns how many.';

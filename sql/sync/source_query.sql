-- The SQL text that reads a source with our column names and types, and that compares it with our rows.

-- field_name is the argument of _make_ingest_row. is_valid is a condition on %s, and requirement says it in words.
CREATE OR REPLACE VIEW recsys._source_columns AS
WITH rules (pattern, is_valid, requirement) AS (
    VALUES
        ('_id$|^source$', 'octet_length(%s) <= 500', 'at most 500 bytes long'),
        ('^(quantity|amount|price)$', 'abs(%s) < ''Infinity''', 'a number'),
        ('_at$', 'isfinite(%s)', 'a time'),
        ('^currency$', '%s ~ ''^[A-Z]{3}$''', 'a code of three letters')
    UNION ALL
    SELECT
        '^rating$' AS pattern, format('%%s BETWEEN %s AND %s', rating_min, rating_max) AS is_valid,
        format('from %s to %s', rating_min, rating_max) AS requirement
    FROM recsys.settings
),

names (kind, list) AS (
    VALUES
        ('purchases', 'customer_id, item_id, order_id, quantity, purchased_at, source, amount, currency'),
        ('ratings', 'customer_id, item_id, rating, rated_at'),
        ('items', 'item_id, %(item_columns)s')
)

SELECT
    names.kind, field.attname::text AS name, field.atttypid::regtype AS type_name, field.attnum AS column_no,
    CASE WHEN field.attname LIKE '%\_at' THEN 'happened_at' ELSE field.attname::text END AS field_name,
    coalesce(rules.is_valid, '%s IS NOT NULL') AS is_valid,
    coalesce(rules.requirement, 'of the type ' || field.atttypid::regtype) AS requirement
FROM names
INNER JOIN pg_attribute AS field
    ON field.attrelid = to_regclass('recsys.' || names.kind) AND field.attname = any(string_to_array(names.list, ', '))
LEFT JOIN rules ON field.attname ~ rules.pattern;

COMMENT ON VIEW recsys._source_columns IS 'Internal: the columns that a source of each kind may have.';

CALL recsys._allow('{builder}', 'SELECT', '{_source_columns}');

CREATE OR REPLACE FUNCTION recsys._try_cast(value text, INOUT result anyelement)
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    result := value;
EXCEPTION WHEN data_exception THEN
    NULL;
END;
$$;

COMMENT ON FUNCTION recsys._try_cast IS
'Internal: converts value to the type of result, or returns result if it can''t.';

CREATE OR REPLACE FUNCTION recsys._abort_on_lock_conflict()
RETURNS boolean
LANGUAGE plpgsql
AS $$
BEGIN
    -- Every checkout would queue behind a migration that waits for this transaction.
    IF EXISTS (
        SELECT FROM pg_locks
        WHERE NOT granted AND mode = 'AccessExclusiveLock' AND pg_backend_pid() = ANY(pg_blocking_pids(pid))
    ) THEN
        RAISE lock_not_available;
    END IF;
    RETURN TRUE;
END;
$$;

COMMENT ON FUNCTION recsys._abort_on_lock_conflict IS 'Internal: raises if this transaction is blocking a migration.';

CREATE OR REPLACE FUNCTION recsys._build_source_query(mirror recsys.mirrors, condition text)
RETURNS text
LANGUAGE sql STABLE
AS $body$
    SELECT format(
        $$
        SELECT * FROM (SELECT %s, CASE %s END AS problem FROM (%s) AS source WHERE %s OFFSET 0) AS typed
        WHERE (date_part('milliseconds', clock_timestamp())::integer %% 50 > 0 OR recsys._abort_on_lock_conflict())
            AND item_id IS NOT NULL %s
        $$,
        string_agg(
            format(CASE name WHEN 'quantity' THEN 'coalesce(%s, 1) AS %I' ELSE '%s AS %I' END, value, name), ', '
        ),
        string_agg(format(
            $$WHEN (%s) IS NOT TRUE AND %2$I::text <> '' THEN '%2$s must be %3$s, got ' || left(%2$I::text, 100)$$,
            format(is_valid, value), name, requirement
        ), ' ') FILTER (WHERE name = ANY(mirror.columns)),
        mirror.query, condition,
        CASE mirror.kind WHEN 'ratings' THEN 'AND customer_id IS NOT NULL AND num_nonnulls(rating, problem) > 0' END
    )
    FROM recsys._source_columns, format(CASE
        WHEN name <> ALL(mirror.columns) THEN 'NULL::%2$s'
        WHEN name = 'currency' THEN $$nullif(upper(%I::text COLLATE "C"), '')$$
        WHEN name ~ '_id$|^source$' THEN $$nullif(%I::text COLLATE "C", '')$$
        WHEN type_name = 'text'::regtype THEN '%I::text COLLATE "C"'
        -- Only a conversion from text can fail for a single row.
        ELSE $$CASE WHEN pg_typeof(%1$I) = ANY('{text, varchar, bpchar}'::regtype[])
            THEN recsys._try_cast(%1$I::text, NULL::%2$s) ELSE %1$I::%2$s END$$
    END, name, type_name) AS value
    WHERE kind = mirror.kind AND (name = ANY(mirror.columns) OR kind <> 'items')
$body$;

COMMENT ON FUNCTION recsys._build_source_query IS
'Internal: returns the query for the rows of mirror that meet condition. Its column problem names an invalid value.';

-- Rows are compared in groups: an order, an item, an item's ratings, or an item's lines of one time without an order.
CREATE OR REPLACE FUNCTION recsys._hash_mirror_key(order_id text, item_id text, happened_at timestamptz)
RETURNS bigint
LANGUAGE sql STABLE PARALLEL SAFE
RETURN coalesce(hashtextextended(order_id, 0), hash_record_extended((item_id, happened_at), 0));

COMMENT ON FUNCTION recsys._hash_mirror_key IS 'Internal: returns the key of the group that a mirrored row is in.';

CREATE OR REPLACE FUNCTION recsys._build_mirror_expressions(
    mirror recsys.mirrors, OUT key_column text, OUT group_columns text, OUT checksum text, OUT ingest_fields text
)
LANGUAGE sql STABLE
AS $$
    SELECT
        CASE mirror.kind WHEN 'purchases' THEN 'order_id' ELSE 'item_id' END,
        CASE mirror.kind
            WHEN 'purchases' THEN 'order_id, item_id, purchased_at' ELSE 'NULL::text, item_id, NULL::timestamptz'
        END,
        format('(hash_record_extended(ROW(%s), 0) >> 32)::integer', string_agg(
            CASE name WHEN 'customer_id' THEN 'recsys._normalize_customer_id(customer_id)' ELSE name END, ', '
            ORDER BY column_no
        )),
        CASE mirror.kind
            WHEN 'items' THEN 'item_id, fields => coalesce(to_jsonb(problem), to_jsonb(typed) - ''problem'')'
            ELSE string_agg(field_name || ' => ' || name, ', ') || ', fields => to_jsonb(problem)'
        END
    FROM recsys._source_columns
    WHERE kind = mirror.kind AND (name = ANY(mirror.columns) OR kind <> 'items')
$$;

COMMENT ON FUNCTION recsys._build_mirror_expressions IS
'Internal: returns expressions over a row of mirror. All but ingest_fields apply to our table too.';

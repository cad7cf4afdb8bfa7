-- Sets no search_path, because the names in source are resolved under the caller's.
CREATE OR REPLACE FUNCTION recsys._describe_source(source text, OUT query text, OUT columns text[])
LANGUAGE plpgsql
AS $$
BEGIN
    -- Whitespace or a parenthesis outside double quotes means that source is a query, not a relation name.
    IF regexp_replace(btrim(source), '"[^"]*"', '', 'g') ~ '[\s(]' THEN
        query := regexp_replace(source, ';(\s|--[^\n]*)*$', '') || E'\n';
    ELSE
        SELECT format('SELECT * FROM %s.%I', relnamespace::regnamespace, relname) INTO query
        FROM pg_class WHERE oid = to_regclass(source);
        PERFORM recsys._require(query IS NOT NULL, format('There is no view or table %L.', source));
    END IF;
    EXECUTE format(
        'SELECT ARRAY(SELECT json_object_keys(to_json(null_row.*)))
        FROM (SELECT source.* FROM (SELECT) AS one_row LEFT JOIN (%s) AS source ON FALSE) AS null_row', query
    ) INTO columns;
END;
$$;

COMMENT ON FUNCTION recsys._describe_source IS 'Internal: returns the query and columns of a view, table or SELECT.';

CREATE OR REPLACE FUNCTION recsys._record_source(table_name text, source text, schemas name[])
RETURNS void
LANGUAGE plpgsql STRICT
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    source_search_path text := (
        SELECT concat_ws(', ', 'pg_catalog', string_agg(quote_ident(name), ', '), 'pg_temp')
        FROM unnest(schemas) AS name
    );
    known_columns text[] := ARRAY(SELECT name FROM recsys._source_columns WHERE kind = table_name) || '{updated_at}';
    source_query text;
    source_columns text[];
    missing_column text;
    unused_columns text;
BEGIN
    PERFORM pg_advisory_xact_lock(recsys._get_lock_key('mirrors'));
    PERFORM set_config('search_path', source_search_path, TRUE);
    SELECT query, columns INTO source_query, source_columns FROM recsys._describe_source(source);
    missing_column := CASE
        WHEN 'item_id' <> ALL(source_columns) THEN 'item_id'
        WHEN table_name = 'purchases' AND NOT source_columns && '{customer_id, order_id}' THEN 'customer_id or order_id'
        WHEN table_name = 'ratings' AND 'customer_id' <> ALL(source_columns) THEN 'customer_id'
        WHEN table_name = 'ratings' AND 'rating' <> ALL(source_columns) THEN 'rating'
    END;
    PERFORM recsys._require(missing_column IS NULL, format(
        'The source of %s has no column %s, only %s. Rename a column with AS, in a view.',
        table_name, missing_column, array_to_string(source_columns, ', ')
    ));
    PERFORM recsys._require(
        source_query !~ '^SELECT \* FROM recsys\.', format('%s is in the schema recsys. Use your own table.', source)
    );
    SELECT string_agg(name, ', ') INTO unused_columns
    FROM unnest(source_columns) AS name WHERE name <> ALL(known_columns);
    IF unused_columns IS NOT NULL THEN
        RAISE NOTICE 'These columns in the source of % are not used: %.', table_name, unused_columns;
    END IF;

    WITH reconnected AS (
        DELETE FROM recsys._disconnected_mirrors WHERE (kind, query) = (table_name, source_query) RETURNING mirror_id
    )
    INSERT INTO recsys.mirrors (mirror_id, kind, query, columns, search_path, time_zone) OVERRIDING SYSTEM VALUE
    SELECT
        coalesce((SELECT max(mirror_id) FROM reconnected), nextval('recsys.mirrors_mirror_id_seq')),
        table_name, source_query, array_agg(name), source_search_path, current_setting('timezone')
    FROM unnest(known_columns) AS name WHERE name = ANY(source_columns)
    ON CONFLICT (kind) DO UPDATE SET
        query = excluded.query, columns = excluded.columns,
        search_path = excluded.search_path, time_zone = excluded.time_zone,
        compared_at = NULL, read_after = NULL, next_read_after = NULL, next_xid = NULL;
END;
$$;

COMMENT ON FUNCTION recsys._record_source IS 'Internal: validates source, and stores it as the source of table_name.';

CREATE OR REPLACE PROCEDURE recsys.connect(
    purchases text DEFAULT NULL, items text DEFAULT NULL, ratings text DEFAULT NULL, force boolean DEFAULT FALSE
)
LANGUAGE plpgsql
AS $$
DECLARE
    schemas pg_catalog.name[] := pg_catalog.current_schemas(FALSE);
    error pg_catalog.text;
    error_code pg_catalog.text;
BEGIN
    PERFORM recsys._require(coalesce(purchases, items, ratings) IS NOT NULL, 'Pass purchases, items or ratings.');
    COMMIT;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    PERFORM recsys._record_source('purchases', purchases, schemas);
    PERFORM recsys._record_source('items', items, schemas);
    PERFORM recsys._record_source('ratings', ratings, schemas);
    -- Step 1 runs in this transaction, so that a source that fails is not connected.
    PERFORM recsys._sync_step(1, TRUE, force IS TRUE);
    CALL recsys._try_sync(TRUE, force IS TRUE, 2, error, error_code);
    PERFORM recsys._report_sync(error, error_code, FALSE);
END;
$$;

COMMENT ON PROCEDURE recsys."connect" IS  -- noqa: RF06
'Registers and copies the sources purchases, items and ratings, each a view, a table or a SELECT. NULL leaves a '
'source unchanged. force accepts a source that has shrunk to under a tenth. Call it outside a transaction.';

CREATE OR REPLACE PROCEDURE recsys.disconnect()
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT pg_advisory_xact_lock(recsys._get_lock_key('mirrors'));
    INSERT INTO recsys._disconnected_mirrors (mirror_id, kind, query) SELECT mirror_id, kind, query FROM recsys.mirrors;
    DELETE FROM recsys.mirrors;
    DELETE FROM recsys.sync_rejects;
$$;

COMMENT ON PROCEDURE recsys.disconnect IS 'Unregisters all sources. The rows that were copied are kept.';

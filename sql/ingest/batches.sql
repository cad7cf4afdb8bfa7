-- Idempotency keys: a call that repeats a batch_id within 30 days changes nothing.

CREATE OR REPLACE FUNCTION recsys._claim_batch(kind text, batch_id text, digest bytea)
RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    DELETE FROM recsys._batches
    WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM recsys._batches WHERE received_at < now() - interval '30 days'
        ORDER BY received_at LIMIT 10 FOR UPDATE SKIP LOCKED
    ));

    -- A concurrent retry blocks here until the first attempt commits or rolls back.
    INSERT INTO recsys._batches (kind, batch_id, digest) VALUES (kind, batch_id, digest) ON CONFLICT DO NOTHING;
    IF FOUND THEN
        RETURN TRUE;
    ELSIF EXISTS (
        SELECT FROM recsys._batches AS existing
        WHERE (existing.kind, existing.batch_id) = (_claim_batch.kind, _claim_batch.batch_id)
            AND existing.digest <> _claim_batch.digest
    ) THEN
        RAISE unique_violation USING
            MESSAGE = format('batch_id %L was already used for other %s. Use a new batch_id.', batch_id, kind);
    END IF;
    RETURN FALSE;
END;
$$;

COMMENT ON FUNCTION recsys._claim_batch IS 'Internal: records batch_id. Returns false if it was already recorded.';

CREATE OR REPLACE FUNCTION recsys._is_new_batch(kind text, batch_id text, contents jsonb)
RETURNS boolean
LANGUAGE sql
RETURN batch_id IS NULL OR recsys._claim_batch(kind, batch_id, sha256(convert_to(contents::text, 'UTF8')));

COMMENT ON FUNCTION recsys._is_new_batch IS 'Internal: claims batch_id for contents. True if it is NULL or new.';

CREATE OR REPLACE FUNCTION recsys._store_batch_result(batch_kind text, key text, INOUT new_result jsonb)
LANGUAGE plpgsql SECURITY DEFINER
%(plan_for_lookups)s
AS $$
BEGIN
    IF key IS NOT NULL THEN
        UPDATE recsys._batches SET result = coalesce(result, new_result) WHERE (kind, batch_id) = (batch_kind, key)
        RETURNING result INTO new_result;
    END IF;
END;
$$;

COMMENT ON FUNCTION recsys._store_batch_result IS 'Internal: returns the first result of a batch, for its retries.';

-- PostgreSQL's error for a failed cast names no column, so the columns are then cast one at a time.
CREATE OR REPLACE FUNCTION recsys._validate_batch_types(rows jsonb, kind text, columns text[])
RETURNS void
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    column_name text;
BEGIN
    EXECUTE format('SELECT count(*) FROM jsonb_populate_recordset(NULL::recsys.%I, $1)', kind) USING rows;
EXCEPTION WHEN data_exception THEN
    BEGIN
        FOREACH column_name IN ARRAY columns LOOP
            EXECUTE format(
                'SELECT count(*) FROM jsonb_array_elements($1) AS fields,
                    jsonb_populate_record(NULL::recsys.%I, jsonb_build_object($2, fields -> $2))', kind
            ) USING rows, column_name;
        END LOOP;
    EXCEPTION WHEN data_exception THEN
        RAISE invalid_parameter_value USING MESSAGE = format('%s has an invalid value: %s.', column_name, SQLERRM);
    END;
    RAISE;
END;
$$;

COMMENT ON FUNCTION recsys._validate_batch_types IS
'Internal: raises an error that names the first of columns with a value that the relation kind can''t hold.';

CREATE OR REPLACE FUNCTION recsys._validate_batch_rows(rows jsonb, kind text, columns text[])
RETURNS SETOF jsonb
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    PERFORM recsys._require(jsonb_typeof(rows) = 'array', 'rows must be a JSON array.');
    PERFORM recsys._require(FALSE, format('%s have no column %L.', kind, jsonb_object_keys(fields - columns)))
    FROM jsonb_array_elements(rows) AS fields WHERE fields - columns <> '{}';
    -- A number could be a date, or seconds or milliseconds since 1970.
    PERFORM recsys._require(FALSE, format(
        '%s must be a time such as 2027-01-05T09:30:00Z, got the number %s.', column_name, fields ->> column_name
    ))
    FROM unnest(columns) AS column_name, jsonb_array_elements(rows) AS fields
    WHERE right(column_name, 3) = '_at' AND fields ->> column_name ~ '^ *[-+]?[0-9]+([.][0-9]*)? *$';
    PERFORM recsys._validate_batch_types(rows, kind, columns);
    RETURN QUERY SELECT jsonb_array_elements(rows);
END;
$$;

COMMENT ON FUNCTION recsys._validate_batch_rows IS
'Internal: returns the elements of rows, if their keys are columns and their values fit the relation kind.';

CALL recsys._allow('{app}', 'EXECUTE', '{_claim_batch, _store_batch_result}');

CREATE OR REPLACE FUNCTION recsys._skip_replicated_row()
RETURNS trigger
LANGUAGE plpgsql
AS $$
BEGIN
    RETURN NULL;
END;
$$;

COMMENT ON FUNCTION recsys._skip_replicated_row IS 'Internal: discards replicated rows about the publisher''s install.';

CREATE OR REPLACE FUNCTION recsys._replace_singleton_row()
RETURNS trigger
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    EXECUTE format('DELETE FROM %s', TG_RELID::regclass);
    RETURN new;
END;
$$;

COMMENT ON FUNCTION recsys._replace_singleton_row IS 'Internal: empties a one-row table before a replicated insert.';

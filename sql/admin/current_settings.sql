CREATE OR REPLACE FUNCTION recsys._get_settings()
RETURNS recsys.settings
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
BEGIN
    RETURN (SELECT settings FROM recsys.settings WHERE settings.only_row);
END;
$$;

COMMENT ON FUNCTION recsys._get_settings IS 'Internal: returns the single row of recsys.settings.';

CREATE OR REPLACE FUNCTION recsys._reject_settings_delete()
RETURNS trigger
LANGUAGE plpgsql
AS $$
BEGIN
    RAISE restrict_violation USING
        MESSAGE = 'recsys.settings must keep its one row.',
        HINT = 'To restore the defaults: SELECT recsys.use_preset(''default'')';
END;
$$;

COMMENT ON FUNCTION recsys._reject_settings_delete IS 'Internal: a trigger that rejects deleting the settings row.';

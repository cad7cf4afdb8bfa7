-- name: set_standard_styles
-- psycopg parses only ISO dates. PgBouncer tracks these two settings per client, so they can be session-wide.
SET datestyle = 'ISO';
SET standard_conforming_strings = on;

-- name: set_safe_search_path
SET LOCAL search_path = pg_catalog, pg_temp;

-- name: enable_disconnect_check
-- Without it, a killed client's statement runs to completion while it holds the build lock.
DO $$
BEGIN
    SET LOCAL client_connection_check_interval = '500ms';
EXCEPTION WHEN invalid_parameter_value THEN
    NULL;  -- Servers on Windows don't support the setting.
END;
$$;

-- name: disable_idle_timeout
SELECT pg_catalog.set_config(name, '0', TRUE) FROM pg_catalog.pg_settings
WHERE name IN ('idle_in_transaction_session_timeout', 'transaction_timeout');

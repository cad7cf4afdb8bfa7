-- name: read_settings
SELECT
    setting.attname AS name,
    to_jsonb(settings) -> setting.attname AS value,
    col_description(setting.attrelid, setting.attnum) AS meaning,
    coalesce(metadata.needs_rebuild, FALSE) AS needs_rebuild
FROM recsys.settings
INNER JOIN pg_catalog.pg_attribute AS setting ON settings.tableoid = setting.attrelid
LEFT JOIN recsys._setting_metadata AS metadata ON setting.attname = metadata.name
WHERE setting.attnum > 0 AND NOT setting.attisdropped AND setting.attname <> 'only_row'
ORDER BY setting.attnum;

-- name: use_preset
SELECT recsys.use_preset(%(preset)s);

-- name: parse_setting
SELECT jsonb_populate_record(NULL::recsys.settings, jsonb_build_object(%(name)s::text, %(value)s::text))::text;

-- name: get_check_expression
SELECT regexp_replace(pg_get_expr(conbin, conrelid, TRUE), '::(double precision|interval)|''', '', 'g') AS expression
FROM pg_catalog.pg_constraint
WHERE conrelid = 'recsys.settings'::regclass AND conname = %(name)s;

-- Each setting is a column of recsys.settings. One that is not listed needs no rebuild, and presets reset it.
CREATE OR REPLACE VIEW recsys._setting_metadata AS
SELECT *
FROM (
    VALUES
        ('neighbours', TRUE, 'DEFAULT'),
        ('rare_neighbours', TRUE, 'NULL'),
        ('pair_window', TRUE, 'NULL'),
        ('customer_discount', TRUE, '0'),
        ('asymmetry', TRUE, '0.5'),
        ('shrinkage', TRUE, '0'),
        ('min_shared', TRUE, '1'),
        ('shared_dislikes', TRUE, 'TRUE'),
        ('max_buyers', TRUE, 'NULL'),
        ('momentum_half_life', TRUE, 'DEFAULT'),
        ('discovery', TRUE, '0'),
        ('specificity', TRUE, '0'),
        ('popularity_bias', TRUE, '0'),
        ('order_pairs', TRUE, 'DEFAULT'),
        ('next_pairs', TRUE, 'DEFAULT'),
        ('next_weight', FALSE, '0'),
        ('beyond_chance', FALSE, 'FALSE'),
        ('borrowing', FALSE, '0'),
        ('variety', FALSE, '0'),
        ('hide_dormant', FALSE, 'FALSE'),
        ('momentum', FALSE, '0'),
        ('popular_blend', FALSE, '0'),
        ('history_size', FALSE, 'NULL'),
        ('history_decay', FALSE, '0'),
        -- These describe the data and not the model. A NULL paper_value means that no preset changes the setting.
        ('rating_min', TRUE, NULL),
        ('rating_max', TRUE, NULL),
        ('event_retention', FALSE, NULL),
        ('impression_retention', FALSE, NULL)
) AS metadata (name, needs_rebuild, paper_value);

COMMENT ON VIEW recsys._setting_metadata IS 'Internal: which settings need a rebuild, and their paper preset values.';

CALL recsys._allow('{any}', 'SELECT', '{_setting_metadata}');

CREATE OR REPLACE FUNCTION recsys.use_preset(preset text)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM recsys._require(preset IN ('default', 'paper'), format('preset must be default or paper, got %L.', preset));

    EXECUTE format('UPDATE recsys.settings SET %s WHERE only_row', (
        SELECT string_agg(
            format('%I = %s', name, coalesce(CASE preset WHEN 'paper' THEN metadata.paper_value END, 'DEFAULT')), ', '
        )
        FROM jsonb_object_keys(to_jsonb(recsys._get_settings())) AS name
        LEFT JOIN recsys._setting_metadata AS metadata USING (name)
        WHERE metadata.name IS NULL OR metadata.paper_value IS NOT NULL
    ));
END;
$$;

COMMENT ON FUNCTION recsys.use_preset IS
'Resets the model''s settings to preset: ''default'', or ''paper'' for the textbook cosine. Rebuild afterwards.';

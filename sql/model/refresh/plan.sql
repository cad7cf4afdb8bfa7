CREATE OR REPLACE FUNCTION recsys._get_rebuild_reason(OUT code text, OUT message text)
LANGUAGE plpgsql STABLE
-- The EXISTS and OFFSET probes stop early, but a bitmap scan would first read every matching index entry.
SET enable_bitmapscan = off
AS $$
DECLARE
    served recsys.builds := (SELECT builds FROM recsys.builds INNER JOIN recsys._served_rebuild USING (build_id));
    totals recsys._model_stats := (SELECT _model_stats FROM recsys._model_stats WHERE rebuild_id = served.build_id);
    -- With more changed lines, a refresh would recompute nearly every list, on a single connection.
    max_line_count bigint := least(greatest(served.interests / 20, 200), recsys._get_max_pending());
    line_count bigint := (SELECT count(*) FROM recsys.pending WHERE kind = 'line');
    changed_settings text := (
        SELECT string_agg(name, ', ') FROM recsys._setting_metadata
        -- Cast through the row type, so that both sides format intervals and numbers in this session's style.
        WHERE needs_rebuild AND to_jsonb(jsonb_populate_record(recsys._get_settings(), served.settings)) -> name
            <> to_jsonb(recsys._get_settings()) -> name
    );
BEGIN
    code := CASE
        WHEN served.build_id IS NULL THEN 'no_model'
        WHEN totals.rebuild_id IS NULL OR EXISTS (
            SELECT FROM recsys.builds WHERE kind = 'rebuild' AND build_id > served.build_id
        ) THEN 'unfinished_rebuild'
        WHEN changed_settings IS NOT NULL THEN 'settings_changed'
        WHEN line_count > max_line_count OR EXISTS (SELECT FROM recsys.pending WHERE kind = 'bulk') THEN 'bulk_write'
        WHEN EXISTS (
            SELECT FROM (SELECT DISTINCT item_id FROM recsys.pending WHERE kind = 'catalogue') AS changed
            CROSS JOIN LATERAL (SELECT FROM recsys.purchases WHERE item_id = changed.item_id OFFSET 0) AS line
            OFFSET greatest(max_line_count, 5000)
        ) THEN 'catalogue_changed'
        -- Only a rebuild checks that the new model is not nearly empty: see _finish_build.
        WHEN line_count > served.interests / 2 AND served.pairs >= 10
            AND NOT EXISTS (SELECT FROM recsys.interests WHERE interest <> 0 OFFSET served.interests / 10)
            THEN 'mass_deletion'
        WHEN line_count > 0 AND totals.refreshed_changes > greatest(served.interests / 2, 200) THEN 'growth'
        WHEN line_count > 0 AND totals.growth > 2 ^ 10 THEN 'age'
        WHEN EXISTS (SELECT FROM recsys.pending WHERE kind = 'migration') THEN 'migration'
    END;
    message := CASE code
        WHEN 'no_model' THEN 'there is no model yet'
        WHEN 'unfinished_rebuild' THEN 'the last rebuild did not finish'
        WHEN 'settings_changed' THEN 'settings have changed (' || changed_settings || ')'
        WHEN 'bulk_write' THEN 'rows were loaded or removed in bulk'
        WHEN 'catalogue_changed' THEN 'group_id or is_charge has changed for many of the items sold'
        WHEN 'mass_deletion' THEN 'nearly every row has gone'
        WHEN 'growth' THEN 'the shop has outgrown its last rebuild'
        WHEN 'age' THEN 'the last rebuild is ten momentum half-lives old'
        WHEN 'migration' THEN 'the model is from an older version'
    END;
END;
$$;

COMMENT ON FUNCTION recsys._get_rebuild_reason IS 'Internal: why the model needs a rebuild, or NULL if it does not.';

-- The cost of recomputing a list is proportional to its buyers. So a product qualifies with one change per 100
-- buyers. Other dirty products are added, fewest buyers first, up to a total of 5,000 buyers.
CREATE OR REPLACE VIEW recsys._products_to_refresh AS
WITH dirty AS MATERIALIZED (
    SELECT
        *, coalesce((
            SELECT _product_stats.buyers FROM recsys._product_stats
            WHERE _product_stats.product_no = _dirty_products.product_no
        ), 0) AS buyers
    FROM recsys._dirty_products
),

queue AS (
    SELECT *, sum(buyers) OVER (ORDER BY buyers > 100 * changes, buyers, product_no) AS total_buyers FROM dirty
)

SELECT product_no FROM queue
WHERE buyers <= 100 * changes OR total_buyers <= 5000;

COMMENT ON VIEW recsys._products_to_refresh IS 'Internal: the products that the next refresh will recompute.';

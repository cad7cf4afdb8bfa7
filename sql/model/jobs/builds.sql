CREATE OR REPLACE VIEW recsys._served_rebuild AS
SELECT * FROM recsys.builds
WHERE kind = 'rebuild' AND state = 'done'
ORDER BY build_id DESC
LIMIT 1;

COMMENT ON VIEW recsys._served_rebuild IS 'Internal: the rebuild that produced the published model.';

CREATE OR REPLACE VIEW recsys._latest_build AS
SELECT * FROM recsys.builds
WHERE build_id = (SELECT max(newest.build_id) FROM recsys.builds AS newest);

COMMENT ON VIEW recsys._latest_build IS 'Internal: the newest build, which is the only one that can be running.';

CREATE OR REPLACE FUNCTION recsys._get_model_clock()
RETURNS timestamptz
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
BEGIN
    RETURN (SELECT clock FROM recsys._model_stats);
END;
$$;

COMMENT ON FUNCTION recsys._get_model_clock IS 'Internal: the time that the published model measures ages from.';

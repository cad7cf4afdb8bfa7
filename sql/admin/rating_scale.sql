CREATE OR REPLACE FUNCTION recsys._check_rating()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    config recsys.settings := recsys._get_settings();
    invalid_rating double precision;
BEGIN
    SELECT written.rating INTO invalid_rating
    FROM written
    WHERE written.rating NOT BETWEEN config.rating_min AND config.rating_max
    LIMIT 1;

    IF FOUND THEN
        RAISE check_violation USING
            MESSAGE = format(
                'rating %s is off the scale of %s to %s.', invalid_rating, config.rating_min, config.rating_max
            ),
            HINT = 'If the shop uses another scale, set rating_min and rating_max in recsys.settings.';
    END IF;
    RETURN NULL;
END;
$$;

COMMENT ON FUNCTION recsys._check_rating IS 'Internal: rejects ratings outside the rating scale.';

CREATE OR REPLACE FUNCTION recsys._check_rating_scale()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF EXISTS (SELECT FROM recsys.ratings WHERE ratings.rating NOT BETWEEN new.rating_min AND new.rating_max) THEN
        RAISE check_violation USING
            MESSAGE = format('Some stored ratings are off the scale of %s to %s.', new.rating_min, new.rating_max),
            HINT = 'Choose a rating_min and rating_max that include them, or delete those ratings first.';
    END IF;
    RETURN NULL;
END;
$$;

COMMENT ON FUNCTION recsys._check_rating_scale IS 'Internal: rejects a rating scale that excludes stored ratings.';

-- The scale that a file's ratings are validated against.

-- name: read_rating_scale
SELECT rating_min, rating_max, exists(SELECT FROM recsys.ratings) AS has_ratings
FROM recsys.settings;

-- name: set_rating_scale
UPDATE recsys.settings SET rating_min = %(rating_min)s, rating_max = %(rating_max)s
WHERE only_row;

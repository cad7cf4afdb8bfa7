CREATE OR REPLACE VIEW recsys._staged_centres AS
SELECT segment, feature, total / sqrt(sum(total ^ 2) OVER (PARTITION BY segment)) AS component
FROM (
    SELECT
        member.segment,
        staged.feature,
        sum(staged.component) AS total,
        row_number() OVER (PARTITION BY member.segment ORDER BY abs(sum(staged.component)) DESC, staged.feature ASC)
            AS feature_rank
    FROM recsys.segment_members AS member
    INNER JOIN recsys._staged_features AS staged USING (customer_id)
    GROUP BY member.segment, staged.feature
) AS summed
WHERE feature_rank <= 300 AND total <> 0;

COMMENT ON VIEW recsys._staged_centres IS 'Internal: each segment''s unit centroid, over its 300 largest features.';

CREATE OR REPLACE FUNCTION recsys.build_segments(segments integer DEFAULT 50, features_are_staged boolean DEFAULT FALSE)
RETURNS integer
LANGUAGE plpgsql
%(plan_for_scans)s
-- _staged_features and the centroids have no index, so a nested loop would take quadratic time.
SET enable_nestloop = off
SET work_mem = '128MB'
AS $$
DECLARE
    customer_ids text[];
    assignments text[];
BEGIN
    PERFORM recsys._require(segments BETWEEN 1 AND 1000, format('segments must be from 1 to 1000, got %s.', segments));
    PERFORM recsys._acquire_exclusive_lock('classic');
    LOCK recsys.segment_members IN SHARE ROW EXCLUSIVE MODE;
    IF NOT features_are_staged THEN
        INSERT INTO recsys._staged_features (customer_id, feature, component)
        SELECT customer_id, item_id, component FROM recsys._vectors;
    END IF;
    ANALYZE recsys._staged_features;

    -- Each segment starts as one customer, sampled by hash.
    DELETE FROM recsys.segment_members;
    INSERT INTO recsys.segment_members (customer_id, segment)
    SELECT customer_id, row_number() OVER (ORDER BY hashtextextended(customer_id, 4))
    FROM recsys._staged_features
    GROUP BY customer_id
    ORDER BY hashtextextended(customer_id, 4)
    LIMIT segments;

    FOR iteration IN 1..5 LOOP
        WITH centroids AS MATERIALIZED (SELECT * FROM recsys._staged_centres),
        -- A segment whose centroid nearly equals an earlier one's is dropped, which merges the two.
        duplicates AS (
            SELECT later.segment
            FROM centroids AS earlier
            INNER JOIN centroids AS later ON earlier.feature = later.feature AND earlier.segment < later.segment
            GROUP BY earlier.segment, later.segment
            HAVING sum(earlier.component * later.component) > 0.9
        ),
        nearest AS (
            SELECT DISTINCT ON (customer_id) customer_id, segment
            FROM recsys._staged_features AS customer
            INNER JOIN centroids USING (feature)
            WHERE segment NOT IN (SELECT segment FROM duplicates)
            GROUP BY customer_id, segment
            ORDER BY customer_id, sum(customer.component * centroids.component)::real DESC, segment
        )
        SELECT array_agg(customer_id), array_agg(segment) INTO customer_ids, assignments FROM nearest;
        DELETE FROM recsys.segment_members;
        INSERT INTO recsys.segment_members (customer_id, segment) SELECT * FROM unnest(customer_ids, assignments);
    END LOOP;

    DELETE FROM recsys._staged_features;
    PERFORM recsys.summarise_segments();
    RETURN (SELECT count(DISTINCT segment) FROM recsys.segment_members);
END;
$$;

COMMENT ON FUNCTION recsys.build_segments IS
'Replaces segment_members with at most segments clusters, from randomly chosen customers. Returns their number.';

CREATE OR REPLACE FUNCTION recsys.summarise_segments()
RETURNS void
LANGUAGE plpgsql
%(plan_for_scans)s
AS $$
BEGIN
    LOCK recsys._segment_items IN SHARE ROW EXCLUSIVE MODE;
    DELETE FROM recsys._segment_items;
    INSERT INTO recsys._segment_items (segment, item_id, share, item_weight, component)
    SELECT segment, item_id, share, item_weight, total / sqrt(sum(total ^ 2) OVER (PARTITION BY segment))
    FROM (
        SELECT
            segment,
            item_id,
            sum(interest) / min(member_count) AS share,
            min(item_weight) AS item_weight,
            sum(component) AS total,
            row_number() OVER (PARTITION BY segment ORDER BY sum(interest) DESC, item_id) AS item_rank
        FROM (SELECT *, count(*) OVER (PARTITION BY segment) AS member_count FROM recsys.segment_members) AS member
        INNER JOIN recsys._vectors USING (customer_id)
        GROUP BY segment, item_id
    ) AS summed
    WHERE item_rank <= 1000 AND share > 0 AND total > 0;
    ANALYZE recsys._segment_items;
END;
$$;

COMMENT ON FUNCTION recsys.summarise_segments IS 'Summarizes each segment in segment_members by its top 1,000 items.';

CREATE OR REPLACE VIEW recsys.segments AS
SELECT
    member.segment,
    count(*) AS customers,
    (
        SELECT (array_agg(coalesce(items.title, top.item_id) ORDER BY top.component DESC, top.item_id ASC))[1:5]
        FROM recsys._segment_items AS top
        LEFT JOIN recsys.items USING (item_id)
        WHERE top.segment = member.segment
    ) AS typical_items
FROM recsys.segment_members AS member
GROUP BY member.segment;

COMMENT ON VIEW recsys.segments IS 'Each segment''s size and typical items.';
COMMENT ON COLUMN recsys.segments.segment IS 'The segment''s name.';
COMMENT ON COLUMN recsys.segments.customers IS 'The number of members.';
COMMENT ON COLUMN recsys.segments.typical_items IS 'The titles of the five items with the largest weights.';

CREATE OR REPLACE FUNCTION recsys.customer_segments(customer_id anycompatible, n integer DEFAULT 3)
RETURNS TABLE (rank integer, segment text, strength double precision)
LANGUAGE plpgsql STABLE PARALLEL SAFE
%(plan_for_scans)s
AS $$
DECLARE
    interests jsonb := recsys._get_customer_interests(customer_id::text);
    item_ids text[] := ARRAY(SELECT jsonb_object_keys(interests));
BEGIN
    PERFORM recsys._require(n >= 0, format('n must be at least 0, got %s.', n));

    RETURN QUERY
    WITH overlap AS (
        SELECT summary.segment AS name, item_id, component, (interests -> item_id)::float8 * item_weight AS weight
        FROM recsys._segment_items AS summary
        WHERE item_id = ANY(item_ids)
    ),

    matches AS (
        SELECT name, (sum(weight * component) / (
            SELECT sqrt(sum(weight ^ 2)) FROM (SELECT DISTINCT item_id, weight FROM overlap) AS customer_vector
        ))::real AS cosine
        FROM overlap
        GROUP BY name
    )

    SELECT (row_number() OVER (ORDER BY cosine DESC, name))::integer, name, cosine::double precision
    FROM matches
    WHERE cosine > 0
    ORDER BY cosine DESC, name
    LIMIT n;
END;
$$;

COMMENT ON FUNCTION recsys.customer_segments IS 'The n segments most similar to customer_id, with the cosine of each.';

CALL recsys._allow('{analyst, app}', 'SELECT', '{segment_members, _segment_items}');
CALL recsys._allow('{analyst}', 'SELECT', '{segments}');

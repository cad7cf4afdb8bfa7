CREATE OR REPLACE FUNCTION recsys._get_customer_interests(customer_id text)
RETURNS jsonb
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    id_spellings text[] := recsys._list_id_spellings(customer_id);
BEGIN
    RETURN (
        SELECT jsonb_object_agg(item_id, interest) FROM recsys.interests
        WHERE interests.customer_id = ANY(id_spellings) AND interest <> 0 AND item_id NOT IN (
            SELECT item_id FROM recsys.events WHERE events.customer_id = ANY(id_spellings) AND kind = 'ignore'
        )
    );
END;
$$;

COMMENT ON FUNCTION recsys._get_customer_interests IS 'Internal: interests by item_id, except gifts ("ignore" events).';

CREATE OR REPLACE FUNCTION recsys._find_nearest_customers(customer_id text, n integer, category text)
RETURNS TABLE (other_id text, cosine double precision, shared_part text)
LANGUAGE plpgsql STABLE PARALLEL SAFE
%(plan_for_hash_joins)s
-- Hashes the grouping sets, which would otherwise take a sort each.
SET enable_sort = off
-- Undoes plan_for_requests, since the customer's items match many rows of _customer_vectors.
SET enable_bitmapscan = on
SET max_parallel_workers_per_gather = 0
AS $$
DECLARE
    id_spellings text[] := recsys._list_id_spellings(customer_id);
    own_interests jsonb := recsys._get_customer_interests(customer_id);
    own_item_ids text[] := ARRAY(SELECT jsonb_object_keys(own_interests));
BEGIN
    RETURN QUERY
    -- One pass gives each other customer's dot product and, in the rows with a NULL id, this customer's vector.
    WITH sums AS MATERIALIZED (
        SELECT
            part, _vectors.customer_id AS id, sum(own_interest * item_weight * component) AS dot_product,
            min(own_interest * item_weight) AS own_component
        FROM recsys._vectors
        INNER JOIN (
            SELECT key COLLATE "C" AS item_id, value::float8 AS own_interest FROM jsonb_each(own_interests) OFFSET 0
        ) AS history USING (item_id)
        WHERE item_id = ANY(own_item_ids)
        GROUP BY GROUPING SETS ((_vectors.customer_id, part), (item_id, part))
    ),

    -- With user_by_category, this is the requested category, or else the one with most of the customer's items.
    selected_part AS MATERIALIZED (
        SELECT part, sqrt(sum(own_component ^ 2)) AS norm
        FROM sums
        WHERE id IS NULL
        GROUP BY part
        ORDER BY part IS NOT DISTINCT FROM category DESC, count(*) DESC, part
        LIMIT 1
    )

    SELECT id, dot_product / norm, part
    FROM sums INNER JOIN selected_part USING (part)
    WHERE id <> ALL(id_spellings) AND id IS NOT NULL AND dot_product > 1e-12
    ORDER BY dot_product::real DESC, id
    LIMIT n;
END;
$$;

COMMENT ON FUNCTION recsys._find_nearest_customers IS 'Internal: the n other customers with the highest cosine.';

CREATE OR REPLACE FUNCTION recsys.similar_customers(customer_id anycompatible, n integer DEFAULT 10)
RETURNS TABLE (rank integer, customer_id text, score double precision)
LANGUAGE sql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT recsys._require(n >= 0, format('n must be at least 0, got %s.', n));
    SELECT ordinality::integer, other_id, cosine
    FROM recsys._find_nearest_customers(customer_id::text, n, NULL) WITH ORDINALITY;
$$;

COMMENT ON FUNCTION recsys.similar_customers IS 'The n customers most similar to customer_id, by cosine.';

CREATE OR REPLACE FUNCTION recsys._get_user_based_candidates(customer_id text, category text)
RETURNS recsys._candidate[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
%(plan_for_hash_joins)s
-- Groups by hashing, since only the totals need sorting.
SET enable_sort = off
SET max_parallel_workers_per_gather = 0
AS $$
DECLARE
    cosines double precision[];
    other_ids text[];
    own_part text;
BEGIN
    SELECT array_agg(cosine), array_agg(other_id), min(shared_part) INTO cosines, other_ids, own_part
    FROM recsys._find_nearest_customers(customer_id, (recsys._get_settings()).user_neighbours, category);

    RETURN ARRAY(
        SELECT ROW(item_id, NULL, score)::recsys._candidate
        FROM (
            SELECT item_id, sum(cosine * interest)::real AS score
            FROM recsys._vectors
            INNER JOIN unnest(other_ids, cosines) AS other (id, cosine) ON _vectors.customer_id = other.id
            WHERE _vectors.customer_id = ANY(other_ids) AND part = own_part
            GROUP BY item_id
        ) AS total
        WHERE score > 0
        ORDER BY score DESC, item_id
    );
END;
$$;

COMMENT ON FUNCTION recsys._get_user_based_candidates IS 'Internal: items scored by the similarity of their buyers.';

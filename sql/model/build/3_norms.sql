-- Step 3. Sums each product's squared norm, for the cosine's denominator, and its weighted pair count.
-- Under independence, the expected co-occurrence of i and j is pair_count(i) * pair_count(j) / total.

-- A refresh passes changed_chunks, in which the old versions have negated weights.
CREATE OR REPLACE FUNCTION recsys._add_chunk_norms(
    config recsys.settings, part integer, part_count integer, changed_chunks recsys._chunks[]
)
RETURNS void
LANGUAGE plpgsql
-- Groups by hashing, since there are few products to many rows.
SET enable_sort = off
-- A scope is much of _chunks, so a sequential scan is faster than its primary key.
SET enable_indexscan = off
AS $$
BEGIN
    INSERT INTO recsys._norms AS norm (scope, product_no, squared_norm, pair_count, occurrences)
    SELECT scope, product_no, sum(weight * coalesce(interest * interest, 1)),
        sum(weight * mean_pair_count * greatest(coalesce(interest, 1), 0)),
        sum(CASE WHEN weight < 0 THEN -1 ELSE 1 END)
    FROM (
        SELECT scope, weight, radius * (2 - (radius + 1) / size) AS mean_pair_count,
            unnest(products[first_index:last_index]) AS product_no,
            unnest(interests[first_index:last_index]) AS interest
        FROM (
            SELECT * FROM recsys._chunks
            WHERE changed_chunks IS NULL AND (part_count = 1 OR scope = (recsys._get_chunk_scopes())[part])
            UNION ALL
            SELECT * FROM unnest(changed_chunks)
        ) AS chunk
        CROSS JOIN LATERAL (SELECT cardinality(products)::float8 AS size) AS chunk_size
        CROSS JOIN LATERAL (SELECT least(config.pair_window, size - 1) AS radius) AS window_radius
    ) AS occurrence
    GROUP BY scope, product_no
    ORDER BY scope, product_no
    -- Rounding errors must not make a norm zero or negative.
    ON CONFLICT (scope, product_no) DO UPDATE SET
        squared_norm = greatest(norm.squared_norm + excluded.squared_norm, 1e-30),
        pair_count = greatest(norm.pair_count + excluded.pair_count, 0),
        occurrences = norm.occurrences + excluded.occurrences;
END;
$$;

COMMENT ON FUNCTION recsys._add_chunk_norms IS 'Internal: adds changed_chunks to _norms, or all stored chunks if NULL.';

-- Not a default for changed_chunks: a stored expression of that row type would block adding columns to _chunks.
CREATE OR REPLACE FUNCTION recsys._sum_norms(config recsys.settings, part integer, part_count integer)
RETURNS void
LANGUAGE sql
AS $$
    SELECT recsys._add_chunk_norms(config, part, part_count, changed_chunks => NULL)
$$;

COMMENT ON FUNCTION recsys._sum_norms IS 'Internal: step 3. Each part is one scope, unless part_count is 1.';

-- A rare product's lower-ranked neighbours have only one or two shared buyers, and would be half of all rows.
CREATE OR REPLACE FUNCTION recsys._compute_list_length(occurrences integer, config recsys.settings)
RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
AS $$
    SELECT least(config.neighbours, config.rare_neighbours + occurrences)
$$;

COMMENT ON FUNCTION recsys._compute_list_length IS 'Internal: the maximum number of neighbours that a product keeps.';

CREATE OR REPLACE FUNCTION recsys._list_dense_norms(chunk_scope recsys._scope)
RETURNS TABLE (product_no integer, squared_norm double precision, pair_count double precision, occurrences integer)
LANGUAGE sql STABLE
AS $$
    SELECT product_no, coalesce(squared_norm, 0), coalesce(pair_count, 0), coalesce(occurrences, 0)
    FROM generate_series(1, (SELECT max(product_no) FROM recsys._norms WHERE scope = chunk_scope)) AS product_no
    LEFT JOIN (SELECT * FROM recsys._norms WHERE scope = chunk_scope) AS norm USING (product_no)
    ORDER BY product_no
$$;

COMMENT ON FUNCTION recsys._list_dense_norms IS 'Internal: _norms with no gaps in product_no, for filling an array.';

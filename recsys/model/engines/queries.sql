-- name: use_index_scans
-- Tasks read key ranges of tables without statistics, so force a serial scan of the primary key, in its order.
SET LOCAL jit = off;
SET LOCAL enable_seqscan = off;
SET LOCAL enable_bitmapscan = off;
SET LOCAL enable_sort = off;
SET LOCAL max_parallel_workers_per_gather = 0;

-- name: copy_packed_chunks
-- One row of arrays for the whole range, to avoid the client's per-row overhead. substr skips a 20-byte array header.
COPY (
    SELECT
        array_send(array_agg(buyer)) AS buyers,
        array_send(array_agg(weight)) AS weights,
        array_send(array_agg(first_index)) AS first_indexes,
        array_send(array_agg(last_index)) AS last_indexes,
        array_send(array_agg(cardinality(products))) AS sizes,
        array_send(array_agg((interests IS NOT NULL)::integer)) AS has_interests,
        array_send(array_agg((days IS NOT NULL)::integer)) AS has_days,
        string_agg(substr(array_send(products), 21), '') AS products,
        string_agg(substr(array_send(interests), 21), '') AS interests,
        string_agg(substr(array_send(days), 21), '') AS days
    FROM (
        SELECT * FROM recsys._chunks
        WHERE scope = %(scope)s AND buyer BETWEEN %(min_key)s AND %(max_key)s
        ORDER BY buyer, chunk
    ) AS chunk
) TO STDOUT (FORMAT binary);  -- noqa: PRS

-- name: read_packed_norms
SELECT
    array_send(array_agg(squared_norm)) AS norms,
    array_send(array_agg(occurrences)) AS occurrences,
    array_send(array_agg(
        recsys._compute_list_length(occurrences, (SELECT jsonb_populate_record(NULL::recsys.settings, %(settings)s)))
    )) AS list_lengths
FROM recsys._list_dense_norms(%(scope)s);

-- name: copy_lists
COPY recsys._staged_lists (scope, product_no, neighbours, scores, shared_customers) FROM STDIN (FORMAT binary);

-- name: read_chunks
SELECT buyer, chunk, weight, first_index, last_index, products, interests, days
FROM recsys._chunks
WHERE scope = %(scope)s AND buyer BETWEEN %(min_key)s AND %(max_key)s;

-- name: read_norms
SELECT
    product_no, squared_norm, occurrences,
    recsys._compute_list_length(occurrences, (SELECT jsonb_populate_record(NULL::recsys.settings, %(settings)s)))
        AS list_length
FROM recsys._norms
WHERE scope = %(scope)s AND product_no BETWEEN %(min_key)s AND %(max_key)s;

-- name: insert_list
-- A retried task computes the same lists, so conflicts are ignored.
INSERT INTO recsys._staged_lists (scope, product_no, neighbours, scores, shared_customers)
VALUES (%(scope)s, %(product_no)s, %(neighbours)s, %(scores)s, %(shared_customers)s)
ON CONFLICT DO NOTHING;

-- name: join_build
SELECT FROM recsys._join_build(%(build_id)s);

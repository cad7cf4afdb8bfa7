-- name: list_all_customer_ids
SELECT customer_id FROM recsys._customer_rows;

-- name: list_distinct_ids
SELECT DISTINCT customer.id::text COLLATE pg_catalog."C" AS id  -- noqa: RF01
FROM (%(subquery)s) AS customer (id)
WHERE customer.id IS NOT NULL
ORDER BY id;

-- name: normalize_ids
SELECT recsys._normalize_customer_id(customer.id) AS id
FROM unnest(%(ids)s::text[]) WITH ORDINALITY AS customer (id, ordinal)  -- noqa: RF02
GROUP BY 1
ORDER BY min(customer.ordinal);

-- name: describe_export_table
SELECT
    parse_ident(%(name)s) AS name_parts,
    to_regclass(%(name)s) IS NOT NULL AS table_exists,
    to_regclass(%(name)s) IN (SELECT export FROM recsys._exports) AS is_export,
    now() AS checked_at;

-- name: grant_erasure_access
SELECT recsys._grant_erasure_access(%(name)s::regclass);

-- name: lock_out_erasures
SELECT recsys._lock_out_erasures() AS has_erasures;

-- name: delete_erased_rows
DELETE FROM %(table)s
WHERE customer_id IN (
    SELECT unnest(recsys._filter_erased_ids(array_agg(DISTINCT exported.customer_id), %(since)s))
    FROM %(table)s AS exported
    -- Split into 64 buckets, because an array is limited to 1 GB.
    GROUP BY hashtext(exported.customer_id) & 63
);

-- name: begin_recording
SELECT now() AS started_at, recsys._get_placement_method(%(placement)s, NULL) IS NOT NULL AS has_experiment;

-- name: filter_erased_ids
SELECT recsys._filter_erased_ids(%(ids)s, %(since)s) AS ids;

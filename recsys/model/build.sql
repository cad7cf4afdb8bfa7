-- name: try_sync
CALL recsys._try_sync(%(is_full)s, FALSE);

-- name: report_sync
SELECT recsys._report_sync(%(error)s, %(error_code)s, is_for_build => TRUE) AS result;

-- name: begin_build
SELECT build_id, skipped FROM recsys._begin_build(%(kind)s, %(force)s, %(engine)s);

-- name: advance_stage
SELECT stage, part_count, shares_snapshot FROM recsys._advance_stage(%(build_id)s, %(jobs)s);

-- name: join_build
SELECT FROM recsys._join_build(%(build_id)s);

-- name: export_snapshot
SELECT pg_catalog.pg_export_snapshot() AS snapshot;

-- name: run_part
SELECT recsys._run_part(%(build_id)s, %(part)s, %(part_count)s);

-- name: fail_build
SELECT recsys._fail_build(%(build_id)s, %(error)s, %(error_code)s);

-- name: read_build
SELECT
    build_id, kind, engine, reason, started_at, finished_at, changes, customers, guests, items,
    items_with_neighbours, dormant_items, pairs, together_pairs, timings
FROM recsys.builds
WHERE build_id = %(build_id)s;

-- name: vacuum_model
-- similar_items is left to autovacuum, since a rebuild rewrites only its changed rows.
VACUUM (SKIP_LOCKED)
recsys._neighbours, recsys._product_stats, recsys._product_features, recsys.item_stats, recsys.shelves, recsys.pending;

-- name: list_pair_jobs
SELECT
    builds.settings, norms.scope::text AS scope, max(norms.product_no) AS max_product_no,
    pg_relation_size('recsys._chunks') AS chunk_bytes,
    array(
        SELECT pairing.scope::text
        FROM jsonb_populate_record(NULL::recsys.settings, builds.settings) AS config
        CROSS JOIN recsys._list_pair_scopes(norms.scope, config) AS pairing
        WHERE pairing.direction >= 0
    ) AS list_scopes
FROM recsys.builds, recsys._norms AS norms
WHERE builds.build_id = %(build_id)s  -- noqa: RF02
GROUP BY builds.build_id, norms.scope
ORDER BY norms.scope;

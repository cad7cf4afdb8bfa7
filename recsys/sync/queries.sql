-- name: connect_sources
CALL recsys.connect(%(purchases)s, %(items)s, %(ratings)s, %(force)s);

-- name: sync
CALL recsys.sync(%(is_full)s, %(force)s);

-- name: detect_standby
SELECT TRUE AS is_standby
WHERE pg_catalog.pg_is_in_recovery();

-- name: disconnect
CALL recsys.disconnect();

-- name: list_sync_results
SELECT kind, added, removed, compared_at OPERATOR (pg_catalog.=) synced_at AS was_full, rejected
FROM recsys.mirrors
ORDER BY mirror_id;

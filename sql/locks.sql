-- Every explicit lock that recsys takes. They end with their transaction, because session locks do not survive
-- PgBouncer in transaction mode. The exception is the local server's advisory lock 0, which a session holds in the
-- database postgres while it looks up or creates a database. Requests and checkouts take none.
--
-- Advisory locks, by the name passed to _get_lock_key:
--
--   alembic_version  One migration at a time. The installer computes the keys itself, since it runs before this file.
--   builds           Exclusive to begin a build or to migrate. Shared by each step of a build, and tried by an erasure.
--   mirrors          One step of a sync at a time.
--   load             One load at a time. A migration holds it shared.
--   item_changes     One batch of queued catalogue changes at a time.
--   return ORDER_ID  One record_return at a time for that order.
--
-- Row locks in _row_locks, by name. They order erasures and merges against the jobs that copy customer ids. The
-- exclusive holder updates the row, so a transaction whose snapshot is too old to see that job's rows fails.
--
--   load             Exclusive during a load or a full sync, and from another sync's first write. Shared by an erasure.
--   classic          Exclusive while customer vectors or segments are stored. Shared by an erasure.
--   export           Exclusive during the last step of an export. Shared by an erasure.
--   load end         Exclusive during the last step of a load or a sync, or from a sync's first change to stored rows.
--                    Shared by a merge.
--   (a digest)       Exclusive for an erasure or a merge of that customer: see _get_customer_lock_name.
--
-- Table locks, in SHARE ROW EXCLUSIVE mode, serialize the jobs that rewrite _customer_vectors, segment_members,
-- _segment_items and _item_embeddings. An erasure locks another role's exported table in ROW EXCLUSIVE mode, to
-- exclude DDL. A migration locks the tables and views that it alters: see install/locks.sql.
--
-- To avoid deadlocks, take locks in this order:
--
--   1. Advisory locks, in the order listed. A migration polls for builds and load, so that it never blocks their queue.
--   2. Row locks, in the order listed, and several customers' in the order of their names.
--   3. Table locks, and then the rows of other tables: items and impressions in the order of their ids.
--
-- These break the order:
--
--   An erasure tries builds, and does not wait for it.
--   An erasure after a merge takes load, classic and export with SKIP LOCKED, and fails if it skips any.
--   A merge whose into_id was itself merged locks each further target as it finds it, out of name order.
--   A load takes item_changes after its row locks. No holder of item_changes waits for those.

CREATE OR REPLACE FUNCTION recsys._get_lock_key(name text)
RETURNS bigint
LANGUAGE sql IMMUTABLE
RETURN hashtextextended('recsys.' || name, 0);

COMMENT ON FUNCTION recsys._get_lock_key IS 'Internal: returns the key of the advisory lock called name.';

CREATE OR REPLACE FUNCTION recsys._acquire_exclusive_lock(lock_name text)
RETURNS void
LANGUAGE sql
AS $$
    INSERT INTO recsys._row_locks (name) VALUES (lock_name) ON CONFLICT (name) DO UPDATE SET locked_at = now()
$$;

COMMENT ON FUNCTION recsys._acquire_exclusive_lock IS 'Internal: takes the row lock lock_name in exclusive mode.';

CREATE OR REPLACE FUNCTION recsys._acquire_shared_locks(VARIADIC lock_names text[])
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    lock_name text;
BEGIN
    FOREACH lock_name IN ARRAY lock_names LOOP
        PERFORM FROM recsys._row_locks WHERE name = lock_name FOR SHARE;
    END LOOP;
EXCEPTION WHEN serialization_failure THEN
    RAISE serialization_failure USING
        MESSAGE = 'A load, an export or a clustering has ended since this transaction began, so it would miss rows.',
        HINT = 'Try again in a new transaction.';
END;
$$;

COMMENT ON FUNCTION recsys._acquire_shared_locks IS
'Internal: takes the row locks lock_names in shared mode, in order.';

CREATE OR REPLACE FUNCTION recsys._get_customer_lock_name(customer_id text)
RETURNS text
LANGUAGE sql STABLE
RETURN (
    SELECT
        encode(recsys._compute_erasure_digest(salt, 'customer', recsys._normalize_customer_id(customer_id)), 'base64')
    FROM recsys._erasure_salt
);

COMMENT ON FUNCTION recsys._get_customer_lock_name IS
'Internal: returns the name of the row lock for customer_id. It is a digest, so that it can outlive an erasure.';

-- Named sets of planner settings. An entry point includes one as %(its_name)s, and its helpers inherit it.
-- A function sets anything further only for a reason that it states.
--
-- These idioms also steer the planner, and are explained only here:
--
--   (SELECT ... OFFSET 0)   Stops the subquery from being flattened into its parent. Its expressions are evaluated
--                           once for each row, and a LATERAL or EXISTS subquery stays one index probe for each row.
--   (condition) IS TRUE     Keeps a condition from being used as an index or join condition. Around IN (SELECT ...),
--                           it gives a hashed subplan in place of a join.
--   array[:]                Detoasts an array once, where each subscript would detoast it again.
--   ctid = ANY(ARRAY(...))  Updates or deletes the rows that a subquery has locked, by a TID scan.

-- name: plan_for_requests
-- Requests: planned once for each connection, and only as nested loops over indexes, whatever the statistics say.
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_hashjoin = off
SET enable_mergejoin = off
SET enable_memoize = off
SET max_parallel_workers_per_gather = 0
SET jit = off

-- name: plan_for_lookups
-- Work on a few rows of large tables. PL/pgSQL may reuse a plan cached when the tables were nearly empty.
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET enable_hashjoin = off
SET enable_mergejoin = off
SET jit = off

-- name: plan_for_scans
-- Serial work on whole tables. It undoes plan_for_requests, from which the function may be called.
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = on
SET enable_hashjoin = on
SET enable_mergejoin = on
SET max_parallel_workers_per_gather = 0
SET jit = off

-- name: plan_for_hash_joins
-- Large joins with poor row estimates, where a nested loop would take quadratic time.
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = on
SET enable_hashjoin = on
SET enable_mergejoin = off
SET enable_nestloop = off
SET jit = off

-- name: plan_for_batches
-- Arrays of one row or of a million, with one cached plan: they are hash-joined, and tables are probed by index.
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_indexonlyscan = off  -- On an empty table, a scan of a whole index would tie with a probe of another.
SET enable_hashjoin = on
SET enable_nestloop = off
SET enable_mergejoin = off
SET enable_memoize = off
SET work_mem = '128MB'
SET jit = off

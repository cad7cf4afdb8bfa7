-- A call that began before the commit goes on with the routines of revision 0002. So each type and table that
-- those use stays available under its old name, with its old columns, until the retired objects are dropped.

CALL recsys._record_schema_changes();

CREATE TYPE recsys._contribution AS (
    seed_id text COLLATE "C",
    item_id text COLLATE "C",
    product_no integer,
    contribution double precision,
    source text
);

CREATE TYPE recsys._list_entry AS (
    candidate_index bigint,
    candidate_id text COLLATE "C",
    product_no integer,
    item_id text COLLATE "C",
    product text COLLATE "C",
    title text,
    category text COLLATE "C",
    score double precision,
    source text
);

CREATE TYPE recsys._customer_profile AS (
    liked integer[],
    embedding real[],
    embedding_norm double precision,
    rerank_size integer,
    rerank_depth integer
);

CREATE TYPE recsys._list_request AS (
    size integer,
    skip integer,
    fallback boolean,
    max_per_category integer,
    category text COLLATE "C",
    categories text[] COLLATE "C",
    tags text[],
    min_price numeric,
    max_price numeric,
    among text[] COLLATE "C",
    method text,
    given_customer_id text,
    given_category text,
    customer_ids text[],
    history recsys._seed[],
    older_history recsys._seed[],
    latest recsys._seed[],
    history_bonus recsys._bonus,
    gifts text[] COLLATE "C",
    hidden text[] COLLATE "C",
    returned text[] COLLATE "C",
    momentum double precision,
    popular_blend double precision,
    next_weight double precision,
    beyond_chance boolean,
    borrowing double precision,
    variety double precision,
    hide_dormant boolean,
    is_tuned boolean,
    has_variants boolean,
    has_categories boolean,
    has_rules boolean,
    top_boost double precision,
    category_rules recsys._category_rule[],
    seeds recsys._seed[],
    needed_facets text[] COLLATE "C",
    common_facets text[] COLLATE "C",
    open_facets text[] COLLATE "C",
    closed_facets text[] COLLATE "C",
    matches recsys._candidate[],
    has_all_matches boolean,
    list recsys._list_entry[]
);

UPDATE recsys._objects SET state = 'retired'
WHERE kind = 'type' AND name IN ('_vote', '_entry', '_profile', '_request');

-- Also gives the indexes and constraints the names that a fresh install has. index_names is by first column.
CREATE PROCEDURE recsys._rename_columns(table_name text, column_names jsonb, index_names jsonb DEFAULT '{}')
LANGUAGE plpgsql
AS $$
DECLARE
    relation regclass := 'recsys.' || table_name;
    statement text;
BEGIN
    FOR statement IN
        SELECT format('ALTER TABLE %s RENAME %I TO %I', relation, key, value) FROM jsonb_each_text(column_names)
    LOOP
        EXECUTE statement;
    END LOOP;
    FOR statement IN
        SELECT format(command, old_name, new_name)
        FROM (
            SELECT format('ALTER TABLE %s RENAME CONSTRAINT %%I TO %%I', relation), conname, concat_ws(
                '_', table_name, CASE contype WHEN 'p' THEN 'pkey' ELSE attname END,
                CASE contype WHEN 'f' THEN 'fkey' WHEN 'n' THEN 'not_null' END
            )
            FROM pg_constraint INNER JOIN pg_attribute ON (attrelid, attnum) = (conrelid, conkey[1])
            WHERE conrelid = relation
            UNION ALL
            SELECT 'ALTER INDEX recsys.%I RENAME TO %I', relname, index_names ->> attname
            FROM pg_index
            INNER JOIN pg_class ON pg_class.oid = indexrelid
            INNER JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0])
            WHERE indrelid = relation AND NOT indisprimary
        ) AS change (command, old_name, new_name)
        WHERE old_name <> new_name
    LOOP
        EXECUTE statement;
    END LOOP;
END;
$$;

CALL recsys._lock_with_views('{
    recsys._staged_run, recsys._staged_categories, recsys._tastes, recsys._norms, recsys._chunks,
    recsys._waiting_products, recsys._experiment_looks, recsys._fences, recsys._erasure_salt, recsys._privileges,
    recsys.alembic_version, recsys.settings, recsys.shelves, recsys.items, recsys._deleted_items, recsys._products,
    recsys._model_totals, recsys._category_pairs, recsys._product_signals, recsys._batches, recsys._erasures,
    recsys.mirrors, recsys.cancelled_orders, recsys.ratings, recsys.purchases
}');

-- From here to the commit, requests and checkouts wait.

-- A model that revision 0002 converted has no chunks, so the next refresh must rebuild it.
INSERT INTO recsys.pending (kind) SELECT 'migration' FROM recsys._model_totals WHERE NOT can_refresh;
ALTER TABLE recsys._model_totals DROP can_refresh;

-- Tables are renamed and not copied, because a statement whose snapshot predates the commit would see no rows in a
-- copy. A view takes each old name, and the old routines that take a row are created again on the view's row type.
-- The installer retires these views and routines, since sql/ does not declare them.
DO $$
DECLARE
    new_names constant jsonb := '{
        "_products": "_product_stats", "_model_totals": "_model_stats", "_category_pairs": "_category_lifts",
        "_product_signals": "_product_features", "_tastes": "_item_embeddings", "_staged_run": "_staged_build",
        "_fences": "_row_locks", "_waiting_products": "_dirty_products", "_experiment_looks": "_experiment_snapshots"
    }';
    owner regrole := (SELECT relowner FROM pg_class WHERE oid = 'recsys.purchases'::regclass);
    routine record;
    definitions text := '';
    renames text := '';
    old_name text;
    new_name text;
    statement text;
BEGIN
    FOR routine IN
        SELECT objid, identity, pg_get_functiondef(objid) AS definition FROM recsys._objects
        WHERE kind = 'function' AND state = 'installed' AND objid IN (
            SELECT pg_depend.objid
            FROM pg_class
            INNER JOIN pg_type ON pg_type.oid = reltype
            INNER JOIN pg_depend ON refobjid IN (pg_type.oid, typarray) AND refclassid = pg_type.tableoid
            WHERE relnamespace = 'recsys'::regnamespace AND new_names ? relname
        )
        ORDER BY objid
    LOOP
        definitions := definitions || routine.definition || ';';
        renames := renames || format('ALTER FUNCTION %s RENAME TO _retired_%s;', routine.identity, routine.objid);
    END LOOP;
    EXECUTE renames;

    FOR old_name, new_name IN SELECT * FROM jsonb_each_text(new_names) LOOP
        EXECUTE format(
            'ALTER TABLE recsys.%1$I RENAME TO %2$I;
            CREATE VIEW recsys.%1$I AS SELECT * %3$s FROM recsys.%2$I;
            ALTER VIEW recsys.%1$I OWNER TO %4$s',
            old_name, new_name, CASE old_name WHEN '_model_totals' THEN ', TRUE AS can_refresh' END, owner
        );
        FOR statement IN
            SELECT format(
                'GRANT SELECT ON recsys.%I TO %s', old_name, coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC')
            )
            FROM pg_class, aclexplode(relacl)
            WHERE oid = ('recsys.' || new_name)::regclass AND privilege_type = 'SELECT'
        LOOP
            EXECUTE statement;
        END LOOP;
    END LOOP;

    -- They call each other, in any order. PUBLIC may execute them, and all run with the caller's rights.
    SET LOCAL check_function_bodies = off;
    EXECUTE definitions;
    -- A blocked call of audience or why has already declared its variable with the table's row type.
    CREATE FUNCTION recsys._prospect(text, text, recsys._product_stats, jsonb, OUT score float8, OUT because text[])
    LANGUAGE sql STABLE
    AS 'SELECT * FROM recsys._prospect($1, $2, $3::text::recsys._products, $4)';
    CREATE FUNCTION recsys._reasons(recsys._request, recsys._product_stats)
    RETURNS TABLE (seed_id text, vote float8, similarity real, shared_customers integer)
    LANGUAGE sql STABLE
    AS 'SELECT * FROM recsys._reasons($1, $2::text::recsys._products)';
    SET LOCAL check_function_bodies = on;
END;
$$;

CALL recsys._rename_columns(
    '_product_stats',
    '{"rise": "trend_significance", "customer_appetite": "customer_pair_count", "order_appetite": "order_pair_count",
    "category_shelf": "category_facet"}',
    '{"product_id": "product_stats_by_id", "group_id": "product_stats_by_group", "buyers": "product_stats_by_buyers",
    "trend_significance": "product_stats_by_trend"}'
);
CALL recsys._rename_columns(
    '_model_stats',
    '{"customer_appetite": "customer_pair_count", "order_appetite": "order_pair_count",
    "least_rise": "min_trend_significance"}'
);
CALL recsys._rename_columns('_category_lifts', '{"shelf": "facet", "other_shelf": "other_facet"}');
CALL recsys._rename_columns(
    '_product_features', '{"taste": "embedding", "taste_length": "embedding_norm"}',
    '{"product_id": "product_features_by_id"}'
);
ALTER TYPE recsys._sample RENAME ATTRIBUTE places TO indexes;
CALL recsys._rename_columns('_chunks', '{"first_place": "first_index", "last_place": "last_index"}');
CALL recsys._rename_columns('_norms', '{"appetite": "pair_count"}');
CALL recsys._rename_columns('_staged_build', '{}');
CALL recsys._rename_columns('_item_embeddings', '{"taste": "embedding"}');
CALL recsys._rename_columns('_staged_categories', '{"shelf": "facet", "other_shelf": "other_facet"}');
CALL recsys._rename_columns('_row_locks', '{"raised_at": "locked_at"}');
CALL recsys._rename_columns('_dirty_products', '{}');
CALL recsys._rename_columns('_experiment_snapshots', '{}');
DROP PROCEDURE recsys._rename_columns;

-- A trigger refers to its function by OID, so it follows the rename.
ALTER FUNCTION recsys._keep_out RENAME TO _record_item_tombstone;
ALTER FUNCTION recsys._start_afresh RENAME TO _purge_item_tombstones;
ALTER FUNCTION recsys._shelve_written_items RENAME TO _update_facet_index;
ALTER FUNCTION recsys._protect_written_items RENAME TO _clear_item_provenance;
ALTER FUNCTION recsys._keep_settings_row RENAME TO _reject_settings_delete;
ALTER FUNCTION recsys._keep_own_rows RENAME TO _skip_replicated_row;
ALTER FUNCTION recsys._take_publishers_row RENAME TO _replace_singleton_row;

ALTER TRIGGER keep_row ON recsys.settings RENAME TO reject_delete;
ALTER TRIGGER protect_inserted ON recsys.items RENAME TO clear_provenance_inserted;
ALTER TRIGGER protect_updated ON recsys.items RENAME TO clear_provenance_updated;
ALTER TRIGGER shelve_inserted ON recsys.items RENAME TO index_inserted;
ALTER TRIGGER shelve_updated ON recsys.items RENAME TO index_updated;
ALTER TRIGGER keep_out_deleted ON recsys.items RENAME TO tombstone_deleted;
ALTER TRIGGER keep_out_renamed ON recsys.items RENAME TO tombstone_renamed;
ALTER TRIGGER keep_out_truncated ON recsys.items RENAME TO tombstone_truncated;
ALTER TRIGGER start_afresh ON recsys.items RENAME TO purge_tombstones;
ALTER TRIGGER start_afresh ON recsys.purchases RENAME TO purge_tombstones;
ALTER TRIGGER start_afresh ON recsys.ratings RENAME TO purge_tombstones;
ALTER TRIGGER keep_own_rows ON recsys.alembic_version RENAME TO skip_replicated_row;
ALTER TRIGGER keep_own_rows ON recsys._objects RENAME TO skip_replicated_row;
ALTER TRIGGER keep_own_rows ON recsys._privileges RENAME TO skip_replicated_row;
ALTER TRIGGER keep_own_rows ON recsys._row_locks RENAME TO skip_replicated_row;
ALTER TRIGGER take_publishers_row ON recsys.settings RENAME TO replace_singleton_row;
ALTER TRIGGER take_publishers_row ON recsys._erasure_salt RENAME TO replace_singleton_row;

CREATE TRIGGER reject_delete BEFORE DELETE OR TRUNCATE ON recsys.settings
FOR EACH STATEMENT EXECUTE FUNCTION recsys._reject_settings_delete();

CREATE TRIGGER check_inserted AFTER INSERT ON recsys.ratings REFERENCING NEW TABLE AS written
FOR EACH STATEMENT EXECUTE FUNCTION recsys._check_rating();

CREATE TRIGGER check_updated AFTER UPDATE ON recsys.ratings REFERENCING NEW TABLE AS written
FOR EACH STATEMENT EXECUTE FUNCTION recsys._check_rating();

CREATE TRIGGER check_scale AFTER UPDATE ON recsys.settings
FOR EACH ROW WHEN (new.rating_min > old.rating_min OR new.rating_max < old.rating_max)
EXECUTE FUNCTION recsys._check_rating_scale();

CREATE CONSTRAINT TRIGGER check_merges AFTER INSERT ON recsys._commit_checks DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION recsys._check_merges();

CREATE TRIGGER clear_provenance_inserted AFTER INSERT ON recsys.items REFERENCING NEW TABLE AS written
FOR EACH STATEMENT EXECUTE FUNCTION recsys._clear_item_provenance();

CREATE TRIGGER clear_provenance_updated AFTER UPDATE ON recsys.items REFERENCING NEW TABLE AS written
FOR EACH STATEMENT EXECUTE FUNCTION recsys._clear_item_provenance();

CREATE TRIGGER index_inserted AFTER INSERT ON recsys.items REFERENCING NEW TABLE AS written
FOR EACH STATEMENT EXECUTE FUNCTION recsys._update_facet_index();

CREATE TRIGGER index_updated AFTER UPDATE ON recsys.items REFERENCING OLD TABLE AS replaced NEW TABLE AS written
FOR EACH STATEMENT EXECUTE FUNCTION recsys._update_facet_index();

CREATE TRIGGER tombstone_deleted AFTER DELETE ON recsys.items
FOR EACH ROW EXECUTE FUNCTION recsys._record_item_tombstone();

CREATE TRIGGER tombstone_renamed AFTER UPDATE ON recsys.items
FOR EACH ROW WHEN (old.item_id <> new.item_id) EXECUTE FUNCTION recsys._record_item_tombstone();

CREATE TRIGGER tombstone_truncated BEFORE TRUNCATE ON recsys.items
FOR EACH STATEMENT EXECUTE FUNCTION recsys._record_item_tombstone();

CREATE TRIGGER purge_tombstones AFTER DELETE OR TRUNCATE ON recsys.items
FOR EACH STATEMENT EXECUTE FUNCTION recsys._purge_item_tombstones();

CREATE TRIGGER purge_tombstones AFTER DELETE OR TRUNCATE ON recsys.purchases
FOR EACH STATEMENT EXECUTE FUNCTION recsys._purge_item_tombstones();

CREATE TRIGGER purge_tombstones AFTER DELETE OR TRUNCATE ON recsys.ratings
FOR EACH STATEMENT EXECUTE FUNCTION recsys._purge_item_tombstones();

DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY['purchases', 'ratings'] LOOP
        EXECUTE format(
            'CREATE TRIGGER record_inserted AFTER INSERT ON recsys.%1$I REFERENCING NEW TABLE AS written
            FOR EACH STATEMENT EXECUTE FUNCTION recsys._record_lines();
            CREATE TRIGGER record_updated_from AFTER UPDATE ON recsys.%1$I REFERENCING OLD TABLE AS written
            FOR EACH STATEMENT EXECUTE FUNCTION recsys._record_lines();
            CREATE TRIGGER record_updated_to AFTER UPDATE ON recsys.%1$I REFERENCING NEW TABLE AS written
            FOR EACH STATEMENT EXECUTE FUNCTION recsys._record_lines();
            CREATE TRIGGER record_deleted AFTER DELETE ON recsys.%1$I REFERENCING OLD TABLE AS written
            FOR EACH STATEMENT EXECUTE FUNCTION recsys._record_lines();

            -- Logical replication fires no statement triggers.
            CREATE TRIGGER record_replicated AFTER INSERT OR UPDATE OR DELETE ON recsys.%1$I
            FOR EACH ROW EXECUTE FUNCTION recsys._record_row(''line'');
            CREATE TRIGGER record_truncated AFTER TRUNCATE ON recsys.%1$I
            FOR EACH STATEMENT EXECUTE FUNCTION recsys._record_row(''bulk'');
            ALTER TABLE recsys.%1$I ENABLE REPLICA TRIGGER record_replicated, ENABLE ALWAYS TRIGGER record_truncated',
            name
        );
    END LOOP;
END;
$$;

-- Of an item, only its group and whether it is a charge reach the model.
CREATE TRIGGER record_inserted AFTER INSERT ON recsys.items
FOR EACH ROW WHEN (new.group_id IS NOT NULL OR new.is_charge) EXECUTE FUNCTION recsys._record_row('catalogue');

CREATE TRIGGER record_deleted AFTER DELETE ON recsys.items
FOR EACH ROW WHEN (old.group_id IS NOT NULL OR old.is_charge) EXECUTE FUNCTION recsys._record_row('catalogue');

CREATE TRIGGER record_updated AFTER UPDATE ON recsys.items
FOR EACH ROW WHEN (
    (old.item_id, old.group_id, old.is_charge IS TRUE)
    IS DISTINCT FROM (new.item_id, new.group_id, new.is_charge IS TRUE)
) EXECUTE FUNCTION recsys._record_row('catalogue');

CREATE TRIGGER record_truncated AFTER TRUNCATE ON recsys.items
FOR EACH STATEMENT EXECUTE FUNCTION recsys._record_row('bulk');

ALTER TABLE recsys.items
ENABLE ALWAYS TRIGGER tombstone_deleted,
ENABLE ALWAYS TRIGGER tombstone_renamed,
ENABLE ALWAYS TRIGGER tombstone_truncated,
ENABLE ALWAYS TRIGGER record_inserted,
ENABLE ALWAYS TRIGGER record_deleted,
ENABLE ALWAYS TRIGGER record_updated,
ENABLE ALWAYS TRIGGER record_truncated;

-- A logical subscriber that takes these tables has rows in them already, from its own install.
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY['alembic_version', '_objects', '_privileges', '_row_locks'] LOOP
        EXECUTE format(
            'CREATE TRIGGER skip_replicated_row BEFORE INSERT OR UPDATE OR DELETE ON recsys.%1$I
            FOR EACH ROW EXECUTE FUNCTION recsys._skip_replicated_row();
            ALTER TABLE recsys.%1$I ENABLE REPLICA TRIGGER skip_replicated_row',
            name
        );
    END LOOP;
    FOREACH name IN ARRAY ARRAY['settings', '_erasure_salt'] LOOP
        EXECUTE format(
            'CREATE TRIGGER replace_singleton_row BEFORE INSERT ON recsys.%1$I
            FOR EACH ROW EXECUTE FUNCTION recsys._replace_singleton_row();
            ALTER TABLE recsys.%1$I ENABLE REPLICA TRIGGER replace_singleton_row',
            name
        );
    END LOOP;
END;
$$;

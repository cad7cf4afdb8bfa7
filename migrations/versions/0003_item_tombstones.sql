ALTER TABLE recsys._deleted_items ADD fields jsonb, ADD is_charge boolean;

CREATE INDEX deleted_items_that_are_charges ON recsys._deleted_items (item_id) WHERE is_charge;

COMMENT ON COLUMN recsys._deleted_items.fields IS 'The deleted row''s non-NULL columns, without item_id.';

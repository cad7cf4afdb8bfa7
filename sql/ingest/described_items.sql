CREATE OR REPLACE FUNCTION recsys._clear_item_provenance()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
%(plan_for_lookups)s
AS $$
BEGIN
    DELETE FROM recsys._described_items WHERE item_id = ANY(ARRAY(SELECT item_id FROM written));
    RETURN NULL;
END;
$$;

COMMENT ON FUNCTION recsys._clear_item_provenance IS 'Internal: stops order files from overwriting a written item.';

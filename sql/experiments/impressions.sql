CREATE OR REPLACE FUNCTION recsys.record_impressions(rows jsonb, batch_id text DEFAULT NULL)
RETURNS bigint[]
LANGUAGE plpgsql
%(plan_for_batches)s
AS $$
DECLARE
    new_ids jsonb;
BEGIN
    IF recsys._is_new_batch('impressions', batch_id, rows) THEN
        WITH given AS (
            SELECT row_no, shown.*
            FROM recsys._validate_batch_rows(rows, 'impressions', '{customer_id, placement, item_ids, shown_at}')
                WITH ORDINALITY AS elements (fields, row_no),
                jsonb_to_record(fields)
                    AS shown (customer_id text, placement text, item_ids text[], shown_at timestamptz)
        ),
        inserted AS (
            INSERT INTO recsys.impressions (customer_id, shown_to, placement, item_ids, shown_at)
            SELECT
                recsys._normalize_customer_id(owner.customer_id),
                nullif(
                    recsys._normalize_customer_id(former_customer_id), recsys._normalize_customer_id(owner.customer_id)
                ),
                -- NULL item_ids, as from array_agg of no rows, are stored as empty: a control must still count.
                placement, array_remove(coalesce(item_ids, '{}'), NULL), happened_at
            FROM given INNER JOIN unnest(recsys._resolve_owners(ARRAY(
                SELECT recsys._make_ingest_row(row_no, NULL, customer_id, coalesce(shown_at, now()), shown_at IS NULL)
                FROM given
            ))) AS owner USING (row_no)
            ORDER BY row_no
            RETURNING impression_id
        )
        SELECT jsonb_agg(impression_id ORDER BY impression_id) INTO new_ids FROM inserted;
    END IF;
    RETURN ARRAY(SELECT jsonb_array_elements(recsys._store_batch_result('impressions', batch_id, new_ids))::bigint);
END;
$$;

COMMENT ON FUNCTION recsys.record_impressions IS
'Atomically records rows, a JSON array of objects with the arguments of record_impression, and returns the ids in '
'order. A call that repeats a batch_id returns the same ids and stores nothing.';

CREATE OR REPLACE FUNCTION recsys.record_impression(
    customer_id anycompatible, placement text, item_ids text[], shown_at timestamptz DEFAULT NULL,
    batch_id text DEFAULT NULL
)
RETURNS bigint
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN (recsys.record_impressions(jsonb_build_array(jsonb_build_object(
        'customer_id', customer_id::text, 'placement', placement, 'item_ids', item_ids, 'shown_at', shown_at
    )), batch_id))[1];
END;
$$;

COMMENT ON FUNCTION recsys.record_impression IS
'Records that item_ids, which may be empty, were shown to customer_id at placement and shown_at (by default, now). '
'Returns the id, which is the same for a call that repeats a batch_id.';

CREATE OR REPLACE FUNCTION recsys.record_click(impression_id bigint, item_id text, clicked_at timestamptz DEFAULT now())
RETURNS boolean
LANGUAGE plpgsql
%(plan_for_requests)s
AS $$
DECLARE
    shown recsys.impressions;
    alias_ids text[] := recsys._list_aliases(item_id);
BEGIN
    PERFORM recsys._require(num_nulls(impression_id, item_id) = 0, 'impression_id and item_id must not be NULL.');
    SELECT * INTO shown FROM recsys.impressions WHERE impressions.impression_id = record_click.impression_id FOR UPDATE;
    -- The impression may have been erased or pruned, and a repeated click is ignored.
    IF NOT FOUND OR shown.clicked_item_ids && alias_ids THEN
        RETURN FALSE;
    END IF;
    PERFORM recsys._require(
        shown.item_ids && alias_ids, format('Impression %s did not show %L.', impression_id, item_id)
    );

    UPDATE recsys.impressions SET
        clicked_at = shown.clicked_at || coalesce(record_click.clicked_at, now()),
        clicked_item_ids = shown.clicked_item_ids || item_id
    WHERE impressions.impression_id = shown.impression_id;
    RETURN TRUE;
END;
$$;

COMMENT ON FUNCTION recsys.record_click(bigint, text, timestamptz) IS
'Records a click on item_id of impression_id at clicked_at. Returns false for a repeat or an unknown impression_id.';

CREATE OR REPLACE FUNCTION recsys.record_clicks(rows jsonb)
RETURNS bigint
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT count(*) FILTER (WHERE recsys.record_click(impression_id, item_id, clicked_at))
    FROM (
        SELECT click.*
        FROM recsys._validate_batch_rows(rows, 'clicks', '{impression_id, item_id, clicked_at}') AS fields,
            jsonb_to_record(fields) AS click (impression_id bigint, item_id text, clicked_at timestamptz)
        -- Locks the impressions in id order, so that two batches cannot deadlock.
        ORDER BY impression_id, clicked_at
    ) AS click
$$;

COMMENT ON FUNCTION recsys.record_clicks IS
'Atomically records rows, a JSON array of objects with the arguments of record_click. Returns how many were new.';

CREATE OR REPLACE VIEW recsys.clicks AS
SELECT impression_id, customer_id, placement, unnest(clicked_item_ids) AS item_id, unnest(clicked_at) AS clicked_at
FROM recsys.impressions
WHERE clicked_at IS NOT NULL;

COMMENT ON VIEW recsys.clicks IS 'One row for each item of an impression that was clicked.';
COMMENT ON COLUMN recsys.clicks.impression_id IS 'The impression that was clicked.';
COMMENT ON COLUMN recsys.clicks.customer_id IS 'The customer or visitor, if known.';
COMMENT ON COLUMN recsys.clicks.placement IS 'The placement of the impression.';
COMMENT ON COLUMN recsys.clicks.item_id IS 'The item that was clicked.';
COMMENT ON COLUMN recsys.clicks.clicked_at IS 'The time of the first click on the item.';

CALL recsys._allow('{analyst, app}', 'SELECT', '{impressions, clicks}');
CALL recsys._allow('{app}', 'INSERT', '{impressions}');
CALL recsys._allow('{app}', 'UPDATE', '{impressions}');
CALL recsys._allow('{app}', 'EXECUTE', '{record_impression, record_impressions, record_click, record_clicks}');

-- The caller must write _item_embeddings first. An empty weights object turns tuning off.
CREATE OR REPLACE FUNCTION recsys._store_weights(weights jsonb)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
BEGIN
    DELETE FROM recsys.ranking_weights;
    INSERT INTO recsys.ranking_weights (signal, weight, meaning)
    SELECT signal, (weights -> signal)::float8, meaning FROM recsys._signal_meanings WHERE weights ? signal;
    UPDATE recsys.settings SET tuned = weights <> '{}' WHERE only_row;
    PERFORM recsys._publish_signals((recsys._get_settings()).min_shared);
END;
$$;

COMMENT ON FUNCTION recsys._store_weights IS 'Internal: stores weights, by signal name, for later requests.';

CALL recsys._allow('{analyst, app}', 'SELECT', '{ranking_weights}');

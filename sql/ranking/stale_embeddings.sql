-- An erasure makes the embeddings stale. Computing them needs Python, so a rebuild from the client recomputes them
-- (recsys/tuning/stored.py). Every rebuild deletes those to which the erased rows contributed much.

-- Changes with each erasure, whatever the commit order, which a comparison of timestamps would depend on.
CREATE OR REPLACE FUNCTION recsys._compute_erasure_checksum()
RETURNS numeric
LANGUAGE sql STABLE
AS $$
    SELECT sum(extract(EPOCH FROM erased_at) + coalesce(cardinality(times), 0)) FROM recsys._erasures
$$;

COMMENT ON FUNCTION recsys._compute_erasure_checksum IS 'Internal: a checksum of _erasures, or NULL if it is empty.';

CREATE OR REPLACE FUNCTION recsys._has_stale_embeddings()
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT EXISTS (SELECT FROM recsys.ranking_weights)
        AND (SELECT erasure_checksum FROM recsys._item_embeddings LIMIT 1)
            IS DISTINCT FROM recsys._compute_erasure_checksum()
$$;

COMMENT ON FUNCTION recsys._has_stale_embeddings IS 'Internal: whether an erasure is newer than the embeddings.';

CREATE OR REPLACE FUNCTION recsys._count_item_lines(id text, until timestamptz)
RETURNS bigint
LANGUAGE plpgsql STABLE
%(plan_for_lookups)s
AS $$
BEGIN
    RETURN (SELECT count(*) FROM recsys.purchases WHERE item_id = id AND (purchased_at > until) IS NOT TRUE)
        + (SELECT count(*) FROM recsys.ratings WHERE item_id = id AND (rated_at > until) IS NOT TRUE);
END;
$$;

COMMENT ON FUNCTION recsys._count_item_lines IS 'Internal: counts the purchases and ratings of id, up to until.';

-- Lines after counted_at are not counted, so that new sales can't hide a loss.
CREATE OR REPLACE FUNCTION recsys._delete_stale_embeddings()
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    UPDATE recsys._item_embeddings SET line_count = recsys._count_item_lines(item_id, now()), counted_at = now()
    WHERE line_count IS NULL;
    IF recsys._has_stale_embeddings() THEN
        DELETE FROM recsys._item_embeddings
        WHERE item_id = ANY(ARRAY(
            -- The variants of a product share one embedding.
            SELECT unnest(array_agg(item_id)) FROM recsys._item_embeddings
            GROUP BY embedding
            HAVING sum(recsys._count_item_lines(item_id, counted_at)) <= 0.9 * sum(line_count)
        ));
    END IF;
END;
$$;

COMMENT ON FUNCTION recsys._delete_stale_embeddings IS
'Internal: after an erasure, deletes the embedding of each product that has lost at least a tenth of its lines.';

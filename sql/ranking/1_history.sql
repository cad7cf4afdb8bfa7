-- Step 1. Load the customer's purchases, ratings and events: the weighted seeds, and the ids to exclude.

CREATE OR REPLACE FUNCTION recsys._resolve_seed_products(request recsys._list_request, seeds recsys._seed[])
RETURNS recsys._seed[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
BEGIN
    IF NOT request.has_variants THEN
        RETURN seeds;
    END IF;

    RETURN ARRAY(
        SELECT DISTINCT ON (product_id) ROW(item_id, product_id, weight)::recsys._seed
        FROM (
            SELECT item_id, coalesce((SELECT product_id FROM recsys._lookup_product(item_id)), item_id), weight
            FROM unnest(seeds)
            OFFSET 0
        ) AS seed (item_id, product_id, weight)
        ORDER BY product_id, weight DESC, item_id
    );
END;
$$;

COMMENT ON FUNCTION recsys._resolve_seed_products IS 'Internal: seeds with product_id set, one for each product.';

CREATE OR REPLACE FUNCTION recsys._get_event_seeds(
    request recsys._list_request, excluded_ids text[], config recsys.settings
)
RETURNS recsys._seed[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    max_seed_count integer := ceil(config.event_share * least(config.history_size, 1000));
    retention_cutoff timestamptz := coalesce(recsys._get_model_clock(), now()) - config.event_retention;
    -- Caps the events at event_share of the total seed weight. NULL, so no cap, if the history is empty.
    max_total_weight double precision := (SELECT sum(abs(weight)) FROM unnest(request.history))
        * config.event_share / (1 - config.event_share);
BEGIN
    RETURN ARRAY(
        WITH event_items AS (
            SELECT event.item_id, max(event_kind.weight) AS interest, max(event.occurred_at) AS latest_at
            FROM (
                VALUES ('view', config.view_weight), ('cart', config.cart_weight), ('wishlist', config.wishlist_weight)
            ) AS event_kind (name, weight)
            CROSS JOIN unnest(request.customer_ids) AS id
            CROSS JOIN LATERAL (
                SELECT item_id, occurred_at
                FROM recsys.events
                WHERE events.customer_id = id AND events.kind = event_kind.name AND event_kind.weight > 0
                ORDER BY occurred_at DESC NULLS LAST, item_id
                LIMIT 10 * max_seed_count
            ) AS event
            WHERE (event.occurred_at < retention_cutoff) IS NOT TRUE
                AND event.item_id NOT IN (SELECT unnest(excluded_ids))
            GROUP BY event.item_id
            -- Sorts by interest first, so that recent views cannot displace wishlist items.
            ORDER BY interest DESC, latest_at DESC NULLS LAST, item_id
            LIMIT max_seed_count
        )

        SELECT ROW(item_id, item_id, weight * least(max_total_weight / sum(weight) OVER (), 1))::recsys._seed
        FROM (
            SELECT item_id, interest * dense_rank() OVER (ORDER BY latest_at DESC NULLS LAST) ^ -config.history_decay
            FROM event_items
        ) AS seed (item_id, weight)
    );
END;
$$;

COMMENT ON FUNCTION recsys._get_event_seeds IS 'Internal: seeds from view, cart and wishlist events.';

CREATE OR REPLACE FUNCTION recsys._load_history(
    request recsys._list_request, customer_id text, include_owned boolean, config recsys.settings
)
RETURNS recsys._list_request
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    customer_ids text[] := recsys._list_id_spellings(customer_id);
    buyer_hash bigint := recsys._hash_buyer(customer_ids[1], NULL);
    has_events boolean := EXISTS (SELECT FROM recsys.events WHERE events.customer_id = ANY(customer_ids));
    owned_ids text[];
    returned_ids text[];
BEGIN
    request.customer_ids := customer_ids;
    IF has_events THEN
        SELECT array_agg(item_id) FILTER (WHERE kind = 'dismiss'), array_agg(item_id) FILTER (WHERE kind = 'ignore')
        INTO request.hidden, request.gifts
        FROM unnest(customer_ids) AS id
        CROSS JOIN unnest(ARRAY['dismiss', 'ignore']) AS event_kind
        -- One index probe for each id and kind, so that view events are never read: a crawler has very many.
        CROSS JOIN LATERAL (
            SELECT unnest(recsys._expand_group_id(item_id, request.has_variants)) AS item_id, kind
            FROM recsys.events WHERE events.customer_id = id AND kind = event_kind
        ) AS event;
    END IF;

    WITH customer_interests AS MATERIALIZED (
        SELECT item_id, interest, latest_at FROM recsys.interests WHERE interests.customer_id = ANY(customer_ids)
    )

    SELECT array_agg(item_id) FILTER (WHERE interest <> 0), array_agg(item_id) FILTER (WHERE interest = 0), ARRAY(
        -- Only the newest items become seeds, which bounds the cost of a long history.
        SELECT ROW(
            item_id, item_id, interest * dense_rank() OVER (ORDER BY latest_at DESC NULLS LAST) ^ -config.history_decay
        )::recsys._seed
        FROM (
            SELECT * FROM customer_interests
            WHERE interest <> 0 AND (item_id = ANY(request.gifts)) IS NOT TRUE
            ORDER BY latest_at DESC NULLS LAST, recsys._compute_tie_breaker(buyer_hash, item_id) DESC
            LIMIT config.history_size::bigint * CASE WHEN config.tuned THEN 10 ELSE 1 END
        ) AS newest_interests
    )
    INTO owned_ids, returned_ids, request.history
    FROM customer_interests;

    -- Items beyond history_size contribute only to the customer's embedding.
    IF config.tuned AND cardinality(request.history) > config.history_size THEN
        request.older_history := request.history[config.history_size + 1:];
        request.history := request.history[:config.history_size];
    END IF;
    IF config.next_weight > 0 THEN
        request.latest := recsys._resolve_seed_products(request, request.history[:5]);
    END IF;
    IF has_events THEN
        request.history := request.history
            || recsys._get_event_seeds(request, owned_ids || returned_ids || request.hidden || request.gifts, config);
    END IF;
    IF NOT include_owned THEN
        request.hidden := request.hidden || owned_ids;
        request.returned := returned_ids;
    END IF;
    request.history := recsys._resolve_seed_products(request, request.history);
    RETURN request;
END;
$$;

COMMENT ON FUNCTION recsys._load_history IS 'Internal: adds the seeds and excluded ids of customer_id to request.';

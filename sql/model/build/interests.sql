CREATE OR REPLACE FUNCTION recsys._has_unreturned_units(customer_ids text[], item_id text)
RETURNS boolean
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- A return can't cancel a later purchase, so units remain if the net quantity since any one time is positive.
    -- An undated return may cancel any purchase.
    RETURN EXISTS (
        SELECT
        FROM (
            SELECT sum(line.quantity) OVER (
                ORDER BY (line.quantity < 0 AND line.purchased_at IS NULL) DESC, line.purchased_at DESC NULLS LAST
            ) AS net_quantity
            FROM recsys.purchases AS line
            WHERE line.customer_id = ANY(customer_ids) AND line.item_id = _has_unreturned_units.item_id
        ) AS running_total
        WHERE net_quantity > 0
    );
END;
$$;

COMMENT ON FUNCTION recsys._has_unreturned_units IS 'Internal: whether customer_ids keep any item_id after returns.';

CREATE OR REPLACE VIEW recsys._latest_ratings AS
SELECT DISTINCT ON (customer_id, item_id) customer_id, item_id, rating, rated_at
FROM recsys.ratings
-- A rating dated in the future is superseded by any that is inserted after it.
WHERE (rated_at > statement_timestamp()) IS NOT TRUE OR NOT EXISTS (
    SELECT FROM recsys.ratings AS later
    WHERE
        later.customer_id = ratings.customer_id AND later.item_id = ratings.item_id
        AND later.rating_id > ratings.rating_id
    OFFSET 0
)
ORDER BY customer_id ASC, item_id ASC, rated_at DESC NULLS LAST, rating_id DESC;

COMMENT ON VIEW recsys._latest_ratings IS 'Internal: each customer''s latest rating of each item.';

CREATE OR REPLACE VIEW recsys._interest_lines AS
SELECT
    customer_id, NULL AS guest, NULL::text COLLATE "C" AS guest_order_id, item_id, quantity,
    NULL::double precision AS scaled_rating,
    CASE WHEN quantity > 0 THEN recsys._hash_order(source, order_id) END AS order_hash,
    CASE WHEN quantity > 0 THEN recsys._drop_future_time(purchased_at) END AS bought_at,
    NULL::timestamptz AS rated_at
FROM recsys.purchases
WHERE customer_id IS NOT NULL
UNION ALL
SELECT
    -- A line with neither customer_id nor order_id counts as a separate guest.
    customer_id, coalesce(recsys._make_order_key(source, order_id), ctid::text) AS guest, order_id, item_id,
    quantity, NULL::double precision AS scaled_rating,
    CASE WHEN quantity > 0 THEN recsys._hash_order(source, order_id) END AS order_hash,
    CASE WHEN quantity > 0 THEN recsys._drop_future_time(purchased_at) END AS bought_at,
    NULL::timestamptz AS rated_at
FROM recsys.purchases
WHERE customer_id IS NULL
UNION ALL
SELECT
    customer_id, NULL AS guest, NULL::text COLLATE "C" AS guest_order_id, item_id, NULL AS quantity,
    -- Rounded, so that the midpoint of any scale is exactly zero.
    round(1e9 * (
        2 * (rating - (SELECT settings.rating_min FROM recsys.settings))
        / (SELECT settings.rating_max - settings.rating_min FROM recsys.settings) - 1
    )) / 1e9 AS scaled_rating,
    NULL::bigint AS order_hash, NULL AS bought_at, recsys._drop_future_time(rated_at) AS rated_at
FROM recsys._latest_ratings;

COMMENT ON VIEW recsys._interest_lines IS 'Internal: the purchases and the latest ratings, with the same columns.';

-- The only definition of interest, for builds and for requests. It is inlined, and the filters use the indexes of
-- purchases and ratings. With merge_spellings, the spellings of an email are one buyer: customer_ids must then have
-- all of them, and customer_id is any one.
CREATE OR REPLACE FUNCTION recsys._list_interests(
    merge_spellings boolean, customer_ids text[] DEFAULT NULL, order_ids text[] DEFAULT NULL,
    item_ids text[] DEFAULT NULL
)
RETURNS TABLE (
    buyer bigint, customer_id text, guest text, item_id text, interest double precision, latest_at timestamptz,
    times_bought bigint, first_bought_at timestamptz, last_bought_at timestamptz, guest_order_id text,
    order_hashes bigint[]
)
LANGUAGE sql STABLE PARALLEL SAFE
-- A string body would resolve its operators by the search_path of whoever reads the view interests.
BEGIN ATOMIC
    SELECT
        buyer, CASE WHEN merge_spellings THEN max(customer_id) ELSE spelling END AS customer_id, guest, item_id,
        CASE
            WHEN item_id IN (SELECT charge.item_id FROM recsys._charges AS charge) THEN 0
            WHEN (max(timed_rating))[2] < 0 THEN (max(timed_rating))[2]
            WHEN sum(quantity) > 0 THEN 1
            WHEN bool_or(quantity > 0) AND recsys._has_unreturned_units(CASE
                WHEN min(customer_id) = max(customer_id) THEN ARRAY[max(customer_id)]
                WHEN min(customer_id) < max(customer_id) THEN recsys._list_id_spellings(max(customer_id))
            END, item_id) THEN 1
            ELSE coalesce((max(timed_rating))[2], 0)
        END AS interest,
        greatest(max(bought_at), max(rated_at)) AS latest_at, count(bought_at) AS times_bought,
        min(bought_at) AS first_bought_at, max(bought_at) AS last_bought_at, guest_order_id,
        array_agg(order_hash) FILTER (WHERE order_hash IS NOT NULL) AS order_hashes
    FROM (
        SELECT
            *, recsys._hash_buyer(customer_id, guest) AS buyer,
            CASE WHEN NOT merge_spellings THEN customer_id END AS spelling,
            -- Each spelling may have a rating. The greatest array is the latest one.
            CASE
                WHEN quantity IS NULL THEN ARRAY[coalesce(date_part('epoch', rated_at), '-infinity'), scaled_rating]
            END AS timed_rating
        FROM recsys._interest_lines
        WHERE
            (customer_ids IS NULL OR customer_id = any(customer_ids))
            AND (order_ids IS NULL OR guest_order_id = any(order_ids))
            AND (item_ids IS NULL OR item_id = any(item_ids))
    ) AS line
    -- The hash goes first, since it sorts fastest.
    GROUP BY buyer, item_id, spelling, guest, guest_order_id
    HAVING bool_or(quantity > 0) OR max(timed_rating) IS NOT NULL;
END;

COMMENT ON FUNCTION recsys._list_interests IS 'Internal: the rows of the view interests, with each buyer''s hash.';

-- Has separate rows for each spelling, so that a condition on customer_id is pushed down to the indexes.
CREATE OR REPLACE VIEW recsys.interests AS
SELECT
    customer_id COLLATE "C" AS customer_id, guest COLLATE "C" AS guest, item_id COLLATE "C" AS item_id, interest,
    latest_at, times_bought, first_bought_at, last_bought_at, guest_order_id COLLATE "C" AS guest_order_id, order_hashes
FROM recsys._list_interests(merge_spellings => FALSE);

COMMENT ON VIEW recsys.interests IS 'One row for each item that a customer or guest has bought or rated.';
COMMENT ON COLUMN recsys.interests.customer_id IS 'The customer, or NULL for a guest.';
COMMENT ON COLUMN recsys.interests.guest IS 'For a guest, a key made of the order''s source and id.';
COMMENT ON COLUMN recsys.interests.item_id IS 'The item.';
COMMENT ON COLUMN recsys.interests.interest IS
'1 for a purchase, 0 for a return or a charge, and -1 to 1 for a rating.';
COMMENT ON COLUMN recsys.interests.latest_at IS 'The time of the latest purchase or rating.';
COMMENT ON COLUMN recsys.interests.times_bought IS 'The number of order lines that have a time.';
COMMENT ON COLUMN recsys.interests.first_bought_at IS 'The time of the first purchase.';
COMMENT ON COLUMN recsys.interests.last_bought_at IS 'The time of the last purchase.';
COMMENT ON COLUMN recsys.interests.guest_order_id IS 'For a guest, the order id.';
COMMENT ON COLUMN recsys.interests.order_hashes IS 'A hash of each order in which the item was bought.';

CALL recsys._allow('{analyst, app}', 'SELECT', '{interests, _interest_lines, _latest_ratings}');

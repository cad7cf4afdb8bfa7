CREATE OR REPLACE FUNCTION recsys._get_latest_order_items(customer_id text)
RETURNS text[]
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT (array_agg(item_id ORDER BY item_id))[:100]
    FROM (
        SELECT item_id, rank() OVER (ORDER BY last_bought_at DESC NULLS LAST) AS recency FROM recsys.interests
        WHERE customer_id = ANY(recsys._list_id_spellings(_get_latest_order_items.customer_id)) AND interest > 0
            AND (times_bought > 0 OR latest_at IS NULL) AND NOT EXISTS (
                SELECT FROM recsys.events AS gift
                WHERE (gift.customer_id, gift.item_id, kind) = (interests.customer_id, interests.item_id, 'ignore')
            )
    ) AS purchased_items
    WHERE recency = 1
$$;

COMMENT ON FUNCTION recsys._get_latest_order_items IS 'Internal: the latest purchases, without returns and gifts.';

CREATE OR REPLACE FUNCTION recsys.campaign(customer_ids text[], %(list_arguments)s, list text DEFAULT 'recommend')
RETURNS TABLE (
    customer_id text, rank integer, item_id text, title text, score double precision, source text,
    because text[], because_titles text[], price numeric, url text, image_url text
)
LANGUAGE plpgsql STABLE PARALLEL SAFE
%(plan_for_requests)s
AS $$
#variable_conflict use_variable
BEGIN
    RETURN QUERY
    SELECT
        customer.id,
        entry.*,
        ARRAY(
            SELECT coalesce(seed_item.title, seed.id)
            FROM unnest(entry.because) WITH ORDINALITY AS seed (id, ordinal)
            LEFT JOIN recsys.items AS seed_item ON seed.id = seed_item.item_id
            ORDER BY seed.ordinal
        ),
        item.price, item.url, item.image_url
    FROM unnest(customer_ids) WITH ORDINALITY AS customer (id, ordinal)
    CROSS JOIN LATERAL recsys._call_list(
        list, customer.id, CASE WHEN recsys._is_item_list(list) THEN recsys._get_latest_order_items(customer.id) END,
        %(pass_list_arguments)s
    ) AS entry
    LEFT JOIN recsys.items AS item ON entry.item_id = item.item_id
    ORDER BY customer.ordinal, entry.rank;
END;
$$;

COMMENT ON FUNCTION recsys.campaign IS
'Calls the function named list for each of customer_ids, and adds the titles, prices and URLs for an email.
A list that takes items gets the customer''s latest order.
%(list_arguments_help)s';

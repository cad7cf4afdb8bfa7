CREATE OR REPLACE FUNCTION recsys._get_repeat_candidates(customer_ids text[], gift_ids text[])
RETURNS recsys._candidate[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    reference_time timestamptz := greatest(recsys._get_model_clock(), (
        SELECT max(purchased_at) FROM recsys.purchases
        WHERE purchases.customer_id = ANY(customer_ids) AND purchased_at <= now()
    ));
BEGIN
    RETURN ARRAY(
        WITH purchase_days AS (
            -- Lines of one item on the same day count as one purchase.
            SELECT item_id, min(greatest(date_part('epoch', reference_time - purchased_at), 0) / 86400) AS age_days
            FROM recsys.purchases
            WHERE purchases.customer_id = ANY(customer_ids) AND quantity > 0
                AND recsys._drop_future_time(purchased_at) IS NOT NULL
            GROUP BY item_id, floor(date_part('epoch', purchased_at) / 86400)
        ),

        repeat_stats AS (
            SELECT
                item_id,
                count(*) - 1 AS repeat_count,
                max(age_days) - min(age_days) AS span_days,
                min(age_days) AS days_since_last,
                sum(0.5 ^ least(age_days / 60, 100)) AS frequency
            FROM purchase_days
            WHERE (item_id = ANY(gift_ids)) IS NOT TRUE AND item_id NOT IN (
                SELECT item_id FROM recsys.interests WHERE interests.customer_id = ANY(customer_ids) AND interest <= 0
            )
            GROUP BY item_id
        ),

        scored AS (
            -- Smooths the customer's repeat rate and interval with the item's averages, worth about one more purchase.
            SELECT item_id, frequency
                * (repeat_count + 2.0 * coalesce(repeat_buyers, 0) / (coalesce(buyers, 0) + 2)) / (repeat_count + 2)
                * least(
                    (days_since_last + 0.001) * (repeat_count + num_nonnulls(repeat_days))
                    / greatest(span_days + coalesce(repeat_days, 0), 1),
                    1
                ) ^ 0.25 AS score
            FROM repeat_stats
            LEFT JOIN recsys.item_stats USING (item_id)
            WHERE repeat_count > 0 OR repeat_buyers >= greatest(2, 0.2 * buyers)
        )

        SELECT ROW(item_id, NULL, score)::recsys._candidate FROM scored ORDER BY score DESC, item_id
    );
END;
$$;

COMMENT ON FUNCTION recsys._get_repeat_candidates IS
'Internal: the items of customer_ids, scored by purchase frequency, repeat probability and time since the last one.';

CREATE OR REPLACE FUNCTION recsys.buy_again(customer_id anycompatible, %(list_arguments)s)
RETURNS SETOF recsys.list_row
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10
%(plan_for_requests)s
AS $$
DECLARE
    request recsys._list_request;
BEGIN
    -- This list consists of owned items. NULL is preserved, so that _build_request rejects it.
    include_owned := CASE WHEN include_owned IS NOT NULL THEN TRUE END;
    request := recsys._build_request(customer_id::text, NULL, %(pass_list_arguments)s);
    -- No fallback source: the list must contain only items that the customer has bought.
    RETURN QUERY SELECT * FROM recsys._generate_list(
        request, '{repeat}', recsys._get_repeat_candidates(request.customer_ids, request.gifts)
    );
END;
$$;

COMMENT ON FUNCTION recsys.buy_again IS
'The items that customer_id buys repeatedly, the most due first. include_owned and fallback have no effect.
%(list_arguments_help)s';

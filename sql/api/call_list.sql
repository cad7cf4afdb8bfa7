CREATE OR REPLACE FUNCTION recsys._is_item_list(list text)
RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN list IN ('for_cart', 'similar_to', 'bought_together', 'bought_next', 'alternatives');

COMMENT ON FUNCTION recsys._is_item_list IS 'Internal: whether the function named list takes an item or a cart.';

CREATE OR REPLACE FUNCTION recsys._call_list(list text, customer_id text, item_ids text[], %(list_arguments)s)
RETURNS SETOF recsys.list_row
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
BEGIN
    CASE list
        WHEN 'recommend' THEN
            RETURN QUERY SELECT * FROM recsys.recommend(customer_id, %(pass_list_arguments)s);
        WHEN 'buy_again' THEN
            RETURN QUERY SELECT * FROM recsys.buy_again(customer_id, %(pass_list_arguments)s);
        WHEN 'best_sellers' THEN
            RETURN QUERY SELECT * FROM recsys.best_sellers(%(pass_list_arguments)s, customer_id => customer_id);
        WHEN 'trending' THEN
            RETURN QUERY SELECT * FROM recsys.trending(%(pass_list_arguments)s, customer_id => customer_id);
        WHEN 'for_cart' THEN
            RETURN QUERY SELECT * FROM recsys.for_cart(item_ids, customer_id, %(pass_list_arguments)s)
            WHERE item_ids IS NOT NULL;
        WHEN 'similar_to', 'bought_together', 'bought_next', 'alternatives' THEN
            RETURN QUERY SELECT * FROM recsys._generate_item_list(list, item_ids, customer_id, %(pass_list_arguments)s)
            WHERE item_ids IS NOT NULL;
        ELSE
            RAISE invalid_parameter_value USING MESSAGE = format(
                'list must be recommend, buy_again, best_sellers, trending, for_cart, similar_to, bought_together, '
                'bought_next or alternatives, not %L.', list
            );
    END CASE;
END;
$$;

COMMENT ON FUNCTION recsys._call_list IS
'Internal: calls the function named list. One that takes items returns no rows if item_ids is NULL.';

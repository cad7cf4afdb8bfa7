-- item_ids has one element for a product page. campaign passes all the items of an order.
CREATE OR REPLACE FUNCTION recsys._generate_item_list(list text, item_ids text[], customer_id text, %(list_arguments)s)
RETURNS SETOF recsys.list_row
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    request recsys._list_request := recsys._build_request(customer_id, item_ids, %(pass_list_arguments)s);
BEGIN
    PERFORM recsys._require(item_ids[1] IS NOT NULL, 'item_id must not be NULL.');
    -- Momentum would rank the current best sellers above the items that are most related to the seed.
    request.momentum := 0;

    RETURN QUERY SELECT * FROM recsys._generate_list(request, CASE list
        WHEN 'similar_to' THEN '{pinned, similar, content}'::text[]
        WHEN 'bought_together' THEN '{pinned, together, similar, content}'
        WHEN 'bought_next' THEN '{next, similar, content}'
        WHEN 'alternatives' THEN '{alternative, content}'
    END || '{nearby, popular, catalogue}');
END;
$$;

COMMENT ON FUNCTION recsys._generate_item_list IS 'Internal: the rows of the product page function named list.';

CREATE OR REPLACE FUNCTION recsys.similar_to(
    item_id text, %(list_arguments)s, customer_id anycompatible DEFAULT NULL::text
)
RETURNS SETOF recsys.list_row
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10
%(plan_for_requests)s
AS $$
BEGIN
    RETURN QUERY SELECT *
    FROM recsys._generate_item_list('similar_to', ARRAY[item_id], customer_id::text, %(pass_list_arguments)s);
END;
$$;

COMMENT ON FUNCTION recsys.similar_to(text, %(list_argument_types)s, anycompatible) IS
'Items that the buyers of item_id also bought. Excludes what customer_id owns or dismissed.
%(list_arguments_help)s';

CREATE OR REPLACE FUNCTION recsys.bought_together(
    item_id text, %(list_arguments)s, customer_id anycompatible DEFAULT NULL::text
)
RETURNS SETOF recsys.list_row
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10
%(plan_for_requests)s
AS $$
BEGIN
    RETURN QUERY SELECT *
    FROM recsys._generate_item_list('bought_together', ARRAY[item_id], customer_id::text, %(pass_list_arguments)s);
END;
$$;

COMMENT ON FUNCTION recsys.bought_together(text, %(list_argument_types)s, anycompatible) IS
'Items bought in the same order as item_id. Excludes what customer_id owns or dismissed.
%(list_arguments_help)s';

CREATE OR REPLACE FUNCTION recsys.bought_next(
    item_id text, %(list_arguments)s, customer_id anycompatible DEFAULT NULL::text
)
RETURNS SETOF recsys.list_row
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10
%(plan_for_requests)s
AS $$
BEGIN
    RETURN QUERY SELECT *
    FROM recsys._generate_item_list('bought_next', ARRAY[item_id], customer_id::text, %(pass_list_arguments)s);
END;
$$;

COMMENT ON FUNCTION recsys.bought_next(text, %(list_argument_types)s, anycompatible) IS
'Items that the buyers of item_id bought on a later day. Excludes what customer_id owns or dismissed.
%(list_arguments_help)s';

CREATE OR REPLACE FUNCTION recsys.alternatives(
    item_id text, %(list_arguments)s, customer_id anycompatible DEFAULT NULL::text
)
RETURNS SETOF recsys.list_row
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10
%(plan_for_requests)s
AS $$
BEGIN
    RETURN QUERY SELECT *
    FROM recsys._generate_item_list('alternatives', ARRAY[item_id], customer_id::text, %(pass_list_arguments)s);
END;
$$;

COMMENT ON FUNCTION recsys.alternatives(text, %(list_argument_types)s, anycompatible) IS
'Substitutes for item_id, as when it is sold out. Excludes what customer_id owns or dismissed.
%(list_arguments_help)s';

-- Validates the arguments of a list and builds its request. _generate_list, in 5_fill.sql, executes the request.

CREATE OR REPLACE FUNCTION recsys._require(holds boolean, message text)
RETURNS void
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
AS $$
BEGIN
    IF holds IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = message;
    END IF;
END;
$$;

COMMENT ON FUNCTION recsys._require IS 'Internal: raises invalid_parameter_value with message, unless holds is true.';

CREATE OR REPLACE FUNCTION recsys._check_array_argument(name text, elements text[], max_length integer)
RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN cardinality(elements) > max_length
        THEN name || ' must have at most ' || max_length::text || ' elements, not ' || cardinality(elements)::text
    WHEN array_ndims(elements) > 1 THEN name || ' must have 1 dimension, not ' || array_ndims(elements)::text
END;

COMMENT ON FUNCTION recsys._check_array_argument IS 'Internal: the error message for the argument name, or NULL.';

-- The seeds are item_ids (a page's item, or a cart). If there are none, the seeds are the customer's history.
CREATE OR REPLACE FUNCTION recsys._build_request(customer_id text, item_ids text[], %(list_arguments)s)
RETURNS recsys._list_request
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    error_message text := coalesce(
        CASE
            WHEN n IS NULL OR n NOT BETWEEN 0 AND 10000 THEN 'n must be from 0 to 10000, not '
                || coalesce(n::text, 'NULL')
            WHEN skip NOT BETWEEN 0 AND 10000 THEN 'skip must be from 0 to 10000, not ' || skip
            WHEN include_owned IS NULL THEN 'include_owned must be true or false, not NULL'
            WHEN fallback IS NULL THEN 'fallback must be true or false, not NULL'
            WHEN min_price = 'NaN' THEN 'min_price must be a number, not NaN'
            WHEN max_price = 'NaN' THEN 'max_price must be a number, not NaN'
            WHEN min_price > max_price
                THEN format('min_price must be at most max_price (%s), not %s', max_price, min_price)
            WHEN max_per_category < 1 THEN 'max_per_category must be at least 1, not ' || max_per_category
        END,
        recsys._check_array_argument('item_ids', item_ids, 10000),
        recsys._check_array_argument('exclude', exclude, 100000),
        recsys._check_array_argument('among', among, 1000000),
        recsys._check_array_argument('categories', categories, 1000),
        recsys._check_array_argument('tags', tags, 1000)
    );
    config recsys.settings := recsys._get_settings();
    request recsys._list_request;
BEGIN
    IF error_message IS NOT NULL THEN
        PERFORM recsys._require(FALSE, error_message || '.');
    END IF;
    request.skip := coalesce(skip, 0);
    request.size := n + request.skip;
    request.fallback := fallback;
    request.max_per_category := max_per_category;
    request.min_price := min_price;
    request.max_price := max_price;
    request.category := recsys._normalize_category(category);
    request.tags := nullif(array_remove(tags || tag, NULL), '{}');
    request.among := array_remove(among, NULL);
    request.given_customer_id := customer_id;
    request.given_category := category;
    IF placement IS NOT NULL THEN
        request.method := recsys._get_placement_method(placement, customer_id);
    END IF;
    request.momentum := config.momentum;
    request.popular_blend := config.popular_blend;
    request.next_weight := config.next_weight;
    request.beyond_chance := config.beyond_chance;
    request.borrowing := config.borrowing;
    request.hide_dormant := config.hide_dormant;
    request.is_tuned := config.tuned;
    SELECT
        (SELECT max(group_id) FROM recsys.items) IS NOT NULL
            OR (SELECT max(item_id) FROM recsys._deleted_items) IS NOT NULL,
        (SELECT max(rule_id) FROM recsys.rules) IS NOT NULL,
        (SELECT min(shelf) FROM recsys.shelves WHERE shelf > 'category:') ^@ 'category:' IS TRUE,
        1, '{}'::recsys._list_entry[], '{}'::recsys._seed[], '{}'::text[]
    INTO
        request.has_variants, request.has_rules, request.has_categories,
        request.top_boost, request.list, request.history, request.closed_facets;
    request.variety := CASE WHEN request.has_categories AND category IS NULL THEN config.variety ELSE 0 END;
    IF categories IS NOT NULL THEN
        request.categories := ARRAY(
            SELECT recsys._normalize_category(path) FROM unnest(categories) AS path WHERE path IS NOT NULL
        );
    END IF;

    IF customer_id IS NOT NULL THEN
        request := recsys._load_history(request, customer_id, include_owned, config);
    END IF;
    item_ids := array_remove(item_ids, NULL);
    request.hidden := request.hidden || array_remove(exclude, NULL) || item_ids;
    request.seeds := request.history;
    IF cardinality(item_ids) > 0 THEN
        request.seeds := recsys._resolve_seed_products(
            request, ARRAY(SELECT DISTINCT ROW(id, id, 1)::recsys._seed FROM unnest(item_ids) AS id)
        );
    END IF;

    RETURN CASE WHEN request.has_rules THEN recsys._load_rules(request) ELSE request END;
END;
$$;

COMMENT ON FUNCTION recsys._build_request IS 'Internal: validates a list''s arguments and loads their context.';

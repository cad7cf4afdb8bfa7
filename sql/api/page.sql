CREATE OR REPLACE FUNCTION recsys.page(
    lists jsonb, customer_id anycompatible DEFAULT NULL::text, item_ids text[] DEFAULT NULL, %(list_arguments)s
)
RETURNS TABLE (name text, rank integer, item_id text, title text, score double precision, source text, because text[])
LANGUAGE plpgsql STABLE PARALLEL SAFE
%(plan_for_requests)s
AS $$
DECLARE
    list_spec jsonb;
    overrides record;  -- The arguments in list_spec. They override those of the page.
    unknown_key text;
    used_names text[];
BEGIN
    PERFORM recsys._require(
        CASE jsonb_typeof(lists) WHEN 'array' THEN jsonb_array_length(lists) <= 50 END,
        'lists must be a JSON array of at most 50 lists.'
    );
    FOR list_spec IN SELECT jsonb_array_elements(lists) LOOP
        IF jsonb_typeof(list_spec) <> 'object' THEN
            list_spec := jsonb_build_object('list', list_spec);
        END IF;
        SELECT * INTO overrides
        FROM jsonb_to_record(list_spec) AS fields (list text, name text, %(list_argument_columns)s);
        name := coalesce(overrides.name, overrides.list);
        unknown_key := (SELECT min(key) FROM jsonb_object_keys(list_spec) AS key WHERE NOT to_jsonb(overrides) ? key);
        PERFORM
            recsys._require(unknown_key IS NULL, format('Unknown argument %L in lists.', unknown_key)),
            recsys._require(
                (name = ANY(used_names)) IS NOT TRUE, format('Duplicate name %L in lists. Set a unique "name".', name)
            ),
            recsys._require(
                item_ids IS NOT NULL OR recsys._is_item_list(overrides.list) IS NOT TRUE,
                overrides.list || ' needs item_ids.'
            );
        used_names := used_names || name;
        overrides.exclude := overrides.exclude || exclude || item_ids;

        FOR rank, item_id, title, score, source, because IN
            SELECT * FROM recsys._call_list(
                overrides.list, customer_id::text, item_ids, %(pass_overridden_list_arguments)s
            )
        LOOP
            exclude := exclude || item_id;
            RETURN NEXT;
        END LOOP;
    END LOOP;
END;
$$;

COMMENT ON FUNCTION recsys.page IS
'Several lists for customer_id and item_ids, with no product twice: each excludes the rows of the earlier ones.
Each element of lists is a function name, or an object with "list", an optional "name" and arguments for that list.
%(list_arguments_help)s';

-- Lowercases and removes accents. In scripts without word spacing (Thai, Lao, kana, CJK), each character is a token.
CREATE OR REPLACE FUNCTION recsys._tokenize_search_text(phrase text)
RETURNS text[]
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE
SET standard_conforming_strings = on
AS $$
BEGIN
    phrase := lower(phrase COLLATE "C");
    IF length(phrase) < octet_length(phrase) AND getdatabaseencoding() = 'UTF8' THEN
        phrase := normalize(recsys._to_lower_case(normalize(phrase, NFKD)), NFD);
        phrase := regexp_replace(phrase, '[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u2019]', '', 'g');
        phrase := translate(phrase, unistr('\00f8\0142\0111\0131\03c2'), 'oldi' || chr(963));
        phrase := replace(replace(replace(phrase, chr(223), 'ss'), chr(230), 'ae'), chr(339), 'oe');
        phrase := regexp_replace(phrase, '[\u00a0-\u00bf\u2000-\u2bff\u3000-\u303f]', ' ', 'g');
        phrase := regexp_replace(normalize(phrase), '[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]', ' \& ', 'g');
    ELSE
        phrase := lower(phrase COLLATE "default");
    END IF;
    RETURN array_remove(regexp_split_to_array(replace(phrase, '''', ''), '[\x01-/:-@[-`{-\x7f]+'), '');
END;
$$;

COMMENT ON FUNCTION recsys._tokenize_search_text IS 'Internal: splits phrase into normalized search tokens.';

CREATE OR REPLACE FUNCTION recsys._update_search_index(item_ids text[])
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    INSERT INTO recsys._item_words (item_id, words)
    SELECT item_id, array_to_tsvector(ARRAY(
        SELECT unnest(word || ts_lexize('pg_catalog.english_stem', word))
        FROM unnest(recsys._tokenize_search_text(left(concat_ws(' ', item_id, title, creator), 400))) AS word
    ))
    FROM recsys.items WHERE item_id = ANY(item_ids)
    ON CONFLICT (item_id) DO UPDATE SET words = excluded.words;
END;
$$;

COMMENT ON FUNCTION recsys._update_search_index IS 'Internal: stores the search tokens and English stems of item_ids.';

CREATE OR REPLACE FUNCTION recsys._fill_search_index()
RETURNS void
LANGUAGE sql
AS $$
    SELECT recsys._update_search_index(
        ARRAY(SELECT item_id FROM recsys.items EXCEPT SELECT item_id FROM recsys._item_words)
    )
$$;

COMMENT ON FUNCTION recsys._fill_search_index IS 'Internal: indexes the items missing after an upgrade or replication.';

-- Every token must match: exactly, by its English stem, or as a prefix if it has at least 3 characters.
CREATE OR REPLACE FUNCTION recsys._build_search_query(phrase text)
RETURNS tsquery
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT string_agg(
        format('(%L%s | %L)', word, CASE WHEN length(word) >= 3 THEN ':*' END, coalesce(stems[1], word)), ' & '
    )::tsquery
    FROM unnest((recsys._tokenize_search_text(left(phrase, 400)))[:10]) AS word,
        ts_lexize('pg_catalog.english_stem', word) AS stems
$$;

COMMENT ON FUNCTION recsys._build_search_query IS 'Internal: converts phrase to a tsquery for _item_words.words.';

-- If more than max_count items match, the best sellers are also tested directly, so that LIMIT drops none of them.
CREATE OR REPLACE FUNCTION recsys._search_items(phrase text, max_count integer)
RETURNS TABLE (item_id text, is_complete boolean)
LANGUAGE plpgsql STABLE
%(plan_for_lookups)s
SET plan_cache_mode = force_custom_plan
AS $$
#variable_conflict use_column
DECLARE
    search_query tsquery := recsys._build_search_query(phrase);
    matched_ids text[] := ARRAY(
        SELECT item_id FROM recsys._item_words WHERE words @@ search_query
            AND EXISTS (SELECT FROM recsys.items WHERE item_id = _item_words.item_id OFFSET 0)
        LIMIT max_count + 1
    );
    is_truncated boolean := cardinality(matched_ids) > max_count;
BEGIN
    RETURN QUERY
    SELECT item_id, NOT is_truncated
    FROM (
        SELECT unnest(matched_ids) COLLATE "C"
        UNION
        SELECT item_id
        FROM (SELECT item_id FROM recsys.shelves WHERE shelf = 'shop' ORDER BY popularity DESC LIMIT max_count) AS top_k
        WHERE is_truncated AND (SELECT words FROM recsys._item_words WHERE item_id = top_k.item_id) @@ search_query
        UNION
        -- Matches id prefixes in item_stats, since a sold item may have no row in items.
        SELECT sold.item_id FROM unnest(ARRAY[phrase, upper(phrase), lower(phrase)]) AS prefix
        CROSS JOIN LATERAL (
            SELECT item_id FROM recsys.item_stats WHERE item_id >= prefix COLLATE "C" ORDER BY item_id LIMIT 100
        ) AS sold
        WHERE starts_with(sold.item_id, prefix)
        UNION
        SELECT item_id FROM recsys.items WHERE item_id = phrase OR group_id = phrase
    ) AS candidate (item_id)
    ORDER BY lower(item_id) <> lower(phrase COLLATE "C"),
        (SELECT popularity FROM recsys.item_stats WHERE item_id = candidate.item_id) DESC NULLS LAST, item_id;
END;
$$;

COMMENT ON FUNCTION recsys._search_items IS 'Internal: the items whose words or id match phrase, by popularity.';

-- SECURITY DEFINER, because the app role cannot read merged_customers. The loop is a loose index scan.
CREATE OR REPLACE FUNCTION recsys._find_ids_by_prefix(prefix text, max_count integer)
RETURNS text[]
LANGUAGE plpgsql STABLE SECURITY DEFINER
%(plan_for_requests)s
AS $$
DECLARE
    customer_ids text[] := ARRAY(
        SELECT from_id FROM (
            SELECT from_id FROM recsys.merged_customers WHERE from_id >= prefix ORDER BY from_id LIMIT max_count
        ) AS merged
        WHERE prefix <> '' AND starts_with(from_id, prefix)
    );
    email text COLLATE "C" := prefix;
BEGIN
    FOR step IN 1..max_count LOOP
        email := (
            SELECT min(lower(customer_id)) FROM recsys._customer_rows
            WHERE strpos(customer_id, '@') > 1 AND customer_id <> lower(customer_id) AND lower(customer_id) >= email
        );
        EXIT WHEN starts_with(email, prefix) IS NOT TRUE;
        customer_ids := customer_ids || recsys.customer_key(email);
        email := email || chr(1);
    END LOOP;
    RETURN customer_ids;
END;
$$;

COMMENT ON FUNCTION recsys._find_ids_by_prefix IS 'Internal: merged ids and mixed-case emails that start with prefix.';

CALL recsys._allow('{analyst, app}', 'EXECUTE', '{_find_ids_by_prefix}');
CALL recsys._allow('{analyst, app}', 'SELECT', '{_item_words}');

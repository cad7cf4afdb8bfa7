CREATE OR REPLACE FUNCTION recsys._has_icu_collation()
RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN getdatabaseencoding() = 'UTF8' AND to_regcollation('pg_catalog."und-x-icu"') IS NOT NULL;

COMMENT ON FUNCTION recsys._has_icu_collation IS 'Internal: returns whether the ICU root collation is usable.';

CREATE OR REPLACE FUNCTION recsys._to_lower_case(value text)
RETURNS text
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE
AS $$
BEGIN
    IF recsys._has_icu_collation() THEN
        RETURN normalize(lower(value COLLATE "und-x-icu"));
    END IF;
    RETURN lower(lower(value COLLATE "C") COLLATE "default");
END;
$$;

COMMENT ON FUNCTION recsys._to_lower_case IS 'Internal: returns value in lower case, in any database locale.';

CREATE OR REPLACE FUNCTION recsys._fold_unicode_case(value text)
RETURNS text
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE
AS $$
DECLARE
    folded text := recsys._to_lower_case(lower(value COLLATE "C"));
BEGIN
    IF NOT recsys._has_icu_collation() THEN
        RETURN folded;
    END IF;

    -- Removes the combining dot that lower() leaves from a Turkish dotted I, and folds the Greek final sigma.
    RETURN replace(replace(folded, 'i' || chr(775), 'i'), chr(962), chr(963));
END;
$$;

COMMENT ON FUNCTION recsys._fold_unicode_case IS 'Internal: case-folds value, including its non-ASCII letters.';

-- Defines customer identity: two ids are the same customer if they normalize to the same value. Erasure digests
-- depend on the result, so it must never change. STRICT would prevent inlining.
CREATE OR REPLACE FUNCTION recsys._normalize_customer_id(customer_id text)
RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE
    WHEN customer_id IS NULL OR customer_id NOT LIKE '%_@_%' THEN customer_id
    -- Tests for ASCII, faster than a regular expression.
    WHEN octet_length(customer_id) = length(customer_id) AND getdatabaseencoding() = 'UTF8'
        THEN lower(customer_id COLLATE "C")
    ELSE recsys._fold_unicode_case(customer_id)
END;

COMMENT ON FUNCTION recsys._normalize_customer_id IS 'Internal: case-folds customer_id if it is an email.';

CREATE OR REPLACE FUNCTION recsys._list_letter_forms(letters text)
RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    upper_case text;
BEGIN
    IF letters <> 'i' AND letters !~ '[^ -~]' THEN
        RETURN ARRAY[letters];
    ELSIF NOT recsys._has_icu_collation() THEN
        RETURN ARRAY[letters] || array_remove(ARRAY[lower(upper(letters COLLATE "default") COLLATE "C")], letters);
    ELSIF letters = 'i' THEN
        RETURN ARRAY['i', chr(304), 'i' || chr(775)];
    END IF;

    -- upper() maps sharp s to SS, and not to the capital sharp s.
    upper_case := CASE letters WHEN chr(223) THEN chr(7838) ELSE upper(letters COLLATE "und-x-icu") END;
    RETURN ARRAY(
        SELECT DISTINCT lower(variant COLLATE "C")
        FROM unnest(ARRAY[letters, upper_case, replace(letters, chr(963), chr(962))]) AS form,
            unnest(ARRAY[form, normalize(form, NFD)]) AS variant
    );
END;
$$;

COMMENT ON FUNCTION recsys._list_letter_forms IS 'Internal: returns the case and Unicode variants of letters.';

-- The email indexes fold only A to Z. So this expands each other letter into all its forms, and prunes the
-- prefixes that no stored id has.
CREATE OR REPLACE FUNCTION recsys._list_email_index_keys(email text)
RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    prefixes text[] := ARRAY[''];
    letters text;
    forms text[];
    prefix text;
    form text;
    next_prefixes text[];
BEGIN
    FOREACH letters IN ARRAY ARRAY(SELECT (regexp_matches(email, '[ -hj-~]+|.', 'g'))[1]) LOOP
        forms := recsys._list_letter_forms(letters);
        next_prefixes := '{}';
        FOREACH prefix IN ARRAY prefixes LOOP
            FOREACH form IN ARRAY forms LOOP
                IF form = letters OR recsys._has_id_with_prefix(prefix || form) THEN
                    next_prefixes := next_prefixes || (prefix || form);
                END IF;
            END LOOP;
        END LOOP;
        prefixes := next_prefixes;
    END LOOP;
    RETURN prefixes;
END;
$$;

COMMENT ON FUNCTION recsys._list_email_index_keys IS 'Internal: returns the possible index keys of a normalized email.';

CREATE OR REPLACE FUNCTION recsys._has_id_with_prefix(prefix text)
RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
BEGIN
    RETURN starts_with((SELECT min(customer_id) FROM recsys._customer_rows WHERE customer_id >= prefix), prefix)
        OR starts_with((
            SELECT min(lower(customer_id)) FROM recsys._customer_rows
            WHERE strpos(customer_id, '@') > 1 AND customer_id <> lower(customer_id) AND lower(customer_id) >= prefix
        ), prefix);
END;
$$;

COMMENT ON FUNCTION recsys._has_id_with_prefix IS 'Internal: returns whether any stored id has prefix, folding A to Z.';

CREATE OR REPLACE FUNCTION recsys._list_id_spellings(customer_id text)
RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
%(plan_for_lookups)s
SET plan_cache_mode = force_generic_plan  -- Planning would take longer than the lookups.
AS $$
DECLARE
    normalized_id text;
    index_keys text[];
BEGIN
    IF customer_id IS NULL OR customer_id NOT LIKE '%_@_%' THEN
        RETURN ARRAY[customer_id];
    END IF;
    normalized_id := recsys._normalize_customer_id(customer_id);
    index_keys := recsys._list_email_index_keys(normalized_id);
    RETURN ARRAY(
        SELECT id
        FROM (
            SELECT unnest(index_keys || _list_id_spellings.customer_id) COLLATE "C"
            UNION
            SELECT stored.customer_id
            FROM unnest(index_keys) AS index_key
            CROSS JOIN LATERAL (
                SELECT indexed.customer_id FROM recsys._customer_rows AS indexed
                WHERE strpos(indexed.customer_id, '@') > 1 AND indexed.customer_id <> lower(indexed.customer_id)
                    AND lower(indexed.customer_id) = index_key
                OFFSET 0
            ) AS stored
            OFFSET 0
        ) AS candidates (id)
        WHERE recsys._normalize_customer_id(id) = normalized_id
        ORDER BY id DESC
    );
END;
$$;

COMMENT ON FUNCTION recsys._list_id_spellings IS 'Internal: returns every id under which customer_id may have rows.';

-- Skips _list_id_spellings for a lower-case ASCII email if no stored email has a capital, and no stored id has a
-- dotted I in place of one of its letters i. That takes a few index probes, and no function call.
CREATE OR REPLACE FUNCTION recsys._expand_id_spellings(customer_ids text[])
RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
%(plan_for_lookups)s
AS $$
DECLARE
    dotted_forms text[] := array_remove(recsys._list_letter_forms('i'), 'i');
    has_capitals boolean := (
        SELECT min(lower(customer_id)) IS NOT NULL FROM recsys._customer_rows
        WHERE strpos(customer_id, '@') > 1 AND customer_id <> lower(customer_id)
    );
BEGIN
    RETURN ARRAY(
        SELECT unnest(customer_ids) COLLATE "C"
        UNION
        SELECT unnest(recsys._list_id_spellings(id))
        FROM unnest(customer_ids) AS id
        WHERE CASE
            WHEN id NOT LIKE '%_@_%' THEN FALSE
            WHEN has_capitals OR id ~ '[A-Z]|[^ -~]' THEN TRUE
            ELSE EXISTS (
                SELECT
                FROM (
                    SELECT left(id, index - 1) || unnest(dotted_forms)
                    FROM generate_series(1, length(id)) AS index WHERE substr(id, index, 1) = 'i'
                ) AS variant (prefix)
                WHERE (SELECT min(customer_id) FROM recsys._customer_rows WHERE customer_id >= prefix) ^@ prefix
            )
        END
    );
END;
$$;

COMMENT ON FUNCTION recsys._expand_id_spellings IS 'Internal: returns customer_ids with all their stored spellings.';

CREATE OR REPLACE FUNCTION recsys.customer_key(customer_id text)
RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE
%(plan_for_lookups)s
SET plan_cache_mode = force_generic_plan  -- Planning would take longer than the lookups.
AS $$
BEGIN
    IF customer_id IS NULL OR customer_id NOT LIKE '%_@_%' THEN
        RETURN customer_id;
    END IF;
    RETURN coalesce((
        SELECT max(id COLLATE "C") FROM unnest(recsys._list_id_spellings(customer_id)) AS id
        WHERE EXISTS (SELECT FROM recsys._customer_rows AS stored WHERE stored.customer_id = id COLLATE "C" OFFSET 0)
    ), customer_id);
END;
$$;

COMMENT ON FUNCTION recsys.customer_key IS
'Returns the id under which to store new rows of customer_id. For an email, it is the spelling that already has rows.';

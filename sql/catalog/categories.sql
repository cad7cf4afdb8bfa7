-- "Drinks > Spirits" becomes "drinks>spirits>", so a category's key is a prefix of its subcategories' keys.
CREATE OR REPLACE FUNCTION recsys._normalize_category(path text)
RETURNS text
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE
AS $$
BEGIN
    path := CASE length(path) WHEN octet_length(path) THEN lower(path COLLATE "C") ELSE recsys._to_lower_case(path) END;
    WHILE path LIKE '% >%' OR path LIKE '%> %' LOOP
        path := replace(replace(path, ' >', '>'), '> ', '>');
    END LOOP;
    RETURN btrim(path, ' >') || '>';
END;
$$;

COMMENT ON FUNCTION recsys._normalize_category IS 'Internal: the key of path, with normalized case and spacing.';

-- A comma may separate two categories, as in "Gifts, Alcohol", or be part of a name. This returns the keys of both.
CREATE OR REPLACE FUNCTION recsys._list_item_categories(category text, other_categories text[])
RETURNS TABLE (key text)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 2
AS $$
    SELECT recsys._normalize_category(unnest(
        category || CASE WHEN category LIKE '%,%' THEN string_to_array(category, ',') END || other_categories
    ))
$$;

COMMENT ON FUNCTION recsys._list_item_categories IS 'Internal: the keys of category and other_categories.';

CREATE OR REPLACE FUNCTION recsys._is_in_categories(item recsys.items, keys text[])
RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
BEGIN
    IF item.other_categories IS NULL AND (item.category LIKE '%,%') IS NOT TRUE THEN
        RETURN recsys._normalize_category(item.category) COLLATE "C" ^@ ANY(keys);
    END IF;
    RETURN EXISTS (
        SELECT FROM recsys._list_item_categories(item.category, item.other_categories)
        WHERE key COLLATE "C" ^@ ANY(keys)
    );
END;
$$;

COMMENT ON FUNCTION recsys._is_in_categories IS 'Internal: whether item is in or below a category in keys.';

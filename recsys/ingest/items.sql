-- Queues changes to recsys.items. They are applied in short batches, so that a checkout never waits for a load.

-- name: queue_catalog_changes
-- A blank cell or a missing column keeps the stored value. If an item has several rows, the last wins.
WITH latest AS (
    SELECT DISTINCT ON (item_id)
        item_id,
        jsonb_strip_nulls(jsonb_build_object(
            'title', title, 'category', category, 'other_categories', other_categories, 'tags', tags,
            'creator', creator, 'group_id', group_id, 'price', price, 'available', available, 'url', url,
            'image_url', image_url
        )) || CASE WHEN other_categories = '[]' THEN '{"other_categories": null}'::jsonb ELSE '{}' END AS fields
    FROM pg_temp.staged
    ORDER BY item_id ASC, position DESC
)

INSERT INTO recsys._item_changes (item_id, fields)
SELECT item_id, latest.fields
FROM latest
LEFT JOIN recsys.items USING (item_id)
LEFT JOIN recsys._described_items AS described USING (item_id)
WHERE
    items.item_id IS NULL OR described.item_id IS NOT NULL
    OR jsonb_populate_record(items, latest.fields) <> items  -- noqa: RF02
    OR item_id IN (SELECT queued.item_id FROM recsys._item_changes AS queued)
ORDER BY item_id;

-- name: select_descriptions
-- Takes the title from the latest paid sale, because stock corrections have notes such as "damaged" as their title.
-- Takes the price with the most sales.
CREATE TEMPORARY TABLE descriptions AS
WITH candidates AS (
    SELECT
        *,
        CASE
            WHEN sale_count > 0 AND coalesce(price, 1) > 0 THEN coalesce(last_sold_at, '0001-01-01 00:00Z')
            ELSE '-infinity'
        END AS seen_at
    FROM pg_temp.item_totals
),

latest AS (
    SELECT DISTINCT ON (item_id) item_id, title, category, creator, seen_at
    FROM candidates
    ORDER BY item_id ASC, title IS NULL ASC, seen_at DESC, title ASC, category ASC, creator ASC
),

modal_price AS (
    SELECT DISTINCT ON (item_id) item_id, price, least(sum(sale_count), 10)::integer AS price_sales
    FROM candidates
    WHERE price > 0
    GROUP BY item_id, price
    ORDER BY item_id ASC, sum(sale_count) DESC, max(seen_at) DESC, price ASC
)

SELECT latest.*, modal_price.price, modal_price.price_sales, NULL::boolean AS is_charge
FROM latest
LEFT JOIN modal_price USING (item_id);
ANALYZE pg_temp.descriptions;

-- name: mark_charges
WITH titled AS MATERIALIZED (
    SELECT item_id, lower(coalesce(derived.title, items.title, item_id) COLLATE "default") AS title  -- noqa: RF02
    FROM pg_temp.descriptions AS derived
    LEFT JOIN recsys.items USING (item_id)
    WHERE coalesce(derived.title, items.title, item_id) !~ '^[0-9]+$'
)

UPDATE pg_temp.descriptions SET is_charge = TRUE
FROM titled
WHERE descriptions.item_id = titled.item_id AND (
    lower(titled.item_id) = any(%(item_ids)s)
    OR btrim(regexp_replace(
        CASE WHEN titled.title ~ '[0-9(]' THEN regexp_replace(titled.title, %(noise)s, ' ', 'g') ELSE titled.title END,
        '[\W_]+', ' ', 'g'
    )) COLLATE "C" ~ %(titles)s
);

-- name: queue_descriptions
WITH derived AS (
    SELECT
        item_id, seen_at, price_sales,
        jsonb_strip_nulls(jsonb_build_object(
            'title', title, 'category', category, 'creator', creator, 'price', price, 'is_charge', is_charge
        )) AS fields
    FROM pg_temp.descriptions
)

INSERT INTO recsys._item_changes (item_id, fields, seen_at, price_sales)
SELECT item_id, derived.fields, derived.seen_at, derived.price_sales
FROM derived
LEFT JOIN recsys.items USING (item_id)
LEFT JOIN recsys._described_items AS described USING (item_id)
WHERE
    derived.fields <> '{}' AND (
        NOT jsonb_strip_nulls(coalesce(to_jsonb(items), '{}'))  -- noqa: RF02
        ?& array(SELECT jsonb_object_keys(derived.fields))
        OR derived.seen_at > described.seen_at OR (described.price_sales = 0 AND derived.price_sales > 0)
    )
ORDER BY item_id;

-- name: list_charges
SELECT item_id, coalesce(items.title, derived.title) AS title
FROM pg_temp.descriptions AS derived
LEFT JOIN recsys.items USING (item_id)
WHERE coalesce(items.is_charge, derived.is_charge)
ORDER BY item_id;

-- name: drop_descriptions
DROP TABLE pg_temp.descriptions;

-- name: apply_item_changes
SELECT applied, remain FROM recsys._apply_item_changes();

-- Medusa 2, with prices in the store's default currency. item_id is a variant's id, and group_id its product's.

-- name: purchases
SELECT
    coalesce(orders.customer_id, orders.email) AS customer_id,
    line.variant_id AS item_id,
    orders.id AS order_id,
    net.quantity,
    orders.created_at AS purchased_at,
    round(net.quantity * (coalesce(item.unit_price, line.unit_price) - coalesce((
        SELECT sum(adjustment.amount) FROM order_line_item_adjustment AS adjustment
        WHERE adjustment.item_id = line.id AND adjustment.deleted_at IS NULL AND adjustment.version = item.version
    ) / nullif(item.quantity, 0), 0)), 3) AS amount,  -- In major units, with the 3 decimals of KWD.
    upper(orders.currency_code) AS currency,
    orders.updated_at
FROM "order" AS orders
-- Each edit copies the order's items and their remaining adjustments under a new version.
INNER JOIN order_item AS item ON orders.id = item.order_id AND orders.version = item.version AND item.deleted_at IS NULL
INNER JOIN order_line_item AS line ON item.item_id = line.id
CROSS JOIN coalesce(CASE
    WHEN orders.status IN ('draft', 'canceled') OR orders.is_draft_order OR orders.deleted_at IS NOT NULL THEN 0
    ELSE greatest(item.quantity - item.return_received_quantity - item.return_dismissed_quantity, 0)
END) AS net (quantity);

-- name: items
WITH paths AS MATERIALIZED (
    SELECT category.id, count(*) AS depth, string_agg(ancestor.name, ' > ' ORDER BY level.depth) AS path
    FROM product_category AS category
    CROSS JOIN unnest(string_to_array(category.mpath, '.')) WITH ORDINALITY AS level (id, depth)
    INNER JOIN product_category AS ancestor ON level.id = ancestor.id
    WHERE category.deleted_at IS NULL AND category.is_active AND NOT category.is_internal
    GROUP BY category.id
),

categories AS (
    SELECT link.product_id, array_agg(paths.path ORDER BY paths.depth DESC, paths.id ASC) AS paths
    FROM product_category_product AS link
    INNER JOIN paths ON link.product_category_id = paths.id
    GROUP BY link.product_id
),

tag_lists AS (
    SELECT link.product_id, array_agg(tag.value ORDER BY tag.value) AS tags
    FROM product_tags AS link
    INNER JOIN product_tag AS tag ON link.product_tag_id = tag.id AND tag.deleted_at IS NULL
    GROUP BY link.product_id
),

inventory AS (
    SELECT inventory_item_id, sum(stocked_quantity - reserved_quantity) AS units FROM inventory_level
    WHERE deleted_at IS NULL
    GROUP BY inventory_item_id
),

-- An inventory kit is in stock only if all its components are.
stock AS (
    SELECT component.variant_id, bool_and(coalesce(inventory.units, 0) >= component.required_quantity) AS has_units
    FROM product_variant_inventory_item AS component
    LEFT JOIN inventory USING (inventory_item_id)
    WHERE component.deleted_at IS NULL
    GROUP BY component.variant_id
),

prices AS (
    SELECT link.variant_id, (array_agg(price.amount ORDER BY price.rules_count, price.amount))[1] AS price
    FROM product_variant_price_set AS link
    INNER JOIN price USING (price_set_id)
    INNER JOIN store_currency AS currency ON price.currency_code = currency.currency_code AND currency.is_default
    WHERE
        coalesce(link.deleted_at, price.deleted_at, currency.deleted_at) IS NULL AND price.price_list_id IS NULL
        AND coalesce(price.min_quantity, 1) <= 1
    GROUP BY link.variant_id
)

SELECT
    variant.id AS item_id,
    product.id AS group_id,
    product.title,
    categories.paths[1] AS category,
    nullif(categories.paths[2:], '{}') AS other_categories,
    tag_lists.tags,
    prices.price,
    coalesce(variant.thumbnail, product.thumbnail) AS image_url,
    product.status = 'published'
    AND (NOT variant.manage_inventory OR variant.allow_backorder OR stock.has_units IS TRUE) AS available
FROM product_variant AS variant
INNER JOIN product ON variant.product_id = product.id
LEFT JOIN categories ON product.id = categories.product_id
LEFT JOIN tag_lists ON product.id = tag_lists.product_id
LEFT JOIN stock ON variant.id = stock.variant_id
LEFT JOIN prices ON variant.id = prices.variant_id
WHERE variant.deleted_at IS NULL AND product.deleted_at IS NULL;

-- django-oscar 4. item_id is the id of a child or stand-alone product, and group_id is its parent's.
-- customer_id is a user's id or a guest's email. order_id is the order's number.

-- name: purchases
SELECT
    coalesce(orders.user_id::text, orders.guest_email) AS customer_id,
    line.product_id AS item_id,
    orders.number AS order_id,
    CASE
        -- Each shop defines its own statuses. These count as cancelled.
        WHEN
            ARRAY[lower(orders.status), lower(line.status)] && ARRAY[
                'cancelled', 'canceled', 'refunded', 'returned', 'failed', 'payment failed', 'declined',
                'payment declined', 'rejected', 'void', 'voided', 'fraud'
            ] THEN 0
        ELSE line.quantity
    END AS quantity,
    orders.date_placed AS purchased_at,
    line.line_price_excl_tax AS amount,
    substring(upper(orders.currency), '^[A-Z]{3}$') AS currency,  -- Free text in Oscar. NULL unless it is a code.
    orders.updated_at
FROM (
    -- order_order has no updated_at. With UNION ALL, a filter on it can use the index on each timestamp.
    SELECT id, number, user_id, guest_email, status, currency, date_placed, date_placed AS updated_at
    FROM order_order AS header
    WHERE
        NOT EXISTS (
            SELECT FROM order_orderstatuschange AS change
            WHERE change.order_id = header.id
        )
    UNION ALL
    SELECT
        header.id, header.number, header.user_id, header.guest_email, header.status, header.currency,
        header.date_placed, change.date_created AS updated_at
    FROM order_order AS header
    INNER JOIN order_orderstatuschange AS change ON header.id = change.order_id
    WHERE NOT EXISTS (
        SELECT FROM order_orderstatuschange AS later
        WHERE later.order_id = change.order_id AND later.id > change.id
    )
) AS orders
INNER JOIN order_line AS line ON orders.id = line.order_id;

-- name: items
WITH paths AS MATERIALIZED (
    SELECT category.id, category.depth, string_agg(ancestor.name, ' > ' ORDER BY ancestor.depth) AS path
    FROM catalogue_category AS category
    CROSS JOIN generate_series(1, category.depth) AS level (depth)
    INNER JOIN catalogue_category AS ancestor ON ancestor.path = left(category.path, 4 * level.depth)
    WHERE category.is_public AND category.ancestors_are_public
    GROUP BY category.id
),

categories AS (
    SELECT link.product_id, array_agg(paths.path ORDER BY paths.depth DESC, link.id ASC) AS paths
    FROM catalogue_productcategory AS link
    INNER JOIN paths ON link.category_id = paths.id
    GROUP BY link.product_id
),

stock AS (
    SELECT product_id, min(price) AS price, bool_or(num_in_stock > coalesce(num_allocated, 0)) AS has_units
    FROM partner_stockrecord
    GROUP BY product_id
)

SELECT
    product.id AS item_id,
    product.parent_id AS group_id,
    coalesce(nullif(product.title, ''), root.title) AS title,
    categories.paths[1] AS category,
    nullif(categories.paths[2:], '{}') AS other_categories,
    stock.price,
    (
        product.is_public AND root.is_public AND stock.price IS NOT NULL AND (stock.has_units OR NOT class.track_stock)
    ) IS TRUE AS available
FROM catalogue_product AS product
INNER JOIN catalogue_product AS root ON root.id = coalesce(product.parent_id, product.id)
LEFT JOIN catalogue_productclass AS class ON root.product_class_id = class.id
LEFT JOIN categories ON root.id = categories.product_id
LEFT JOIN stock ON product.id = stock.product_id
WHERE product.structure <> 'parent';

-- name: ratings
-- Approved reviews. Oscar's scores start at 0, and recsys ratings at 1.
SELECT user_id AS customer_id, product_id AS item_id, greatest(score, 1) AS rating, date_created AS rated_at
FROM reviews_productreview
WHERE status = 1;

-- Vendure 3, with items in its default channel's language and currency. item_id is a variant's id. Product ids overlap
-- with variant ids, so group_id is "product-" and the product's id. order_id is the order's code.
-- Vendure stores money in units of 0.01 in every currency, including JPY and KWD. If your MoneyStrategy's precision
-- is not 2, replace each 0.01 below, as with 0.001 for a precision of 3.

-- name: purchases
WITH net_lines AS NOT MATERIALIZED (
    SELECT
        line.*, orders."aggregateOrderId",
        -- A quote is the exact price of a whole line. to_jsonb tolerates versions before 3.9, which lack its columns.
        coalesce(
            (to_jsonb(line) ->> 'quotedLinePrice')::numeric / nullif((to_jsonb(line) ->> 'quotedQuantity')::integer, 0),
            line."listPrice"
        ) AS unit_price,
        CASE
            WHEN orders.state = 'Cancelled' THEN 0
            WHEN refunds.total IS NULL THEN line.quantity
            -- A refund of everything that was paid need not list any line.
            WHEN refunds.total >= (
                SELECT sum(payment.amount) FROM payment
                WHERE payment."orderId" = orders.id AND payment.state IN ('Authorized', 'Settled')
            ) THEN 0
            -- A cancellation reduces line.quantity, and a refund does not. Units that had both are subtracted once.
            ELSE greatest(0, least(line.quantity, (
                SELECT line."orderPlacedQuantity" + sum(changes.quantity)
                FROM (
                    -- A modification repeats its change on each refund of its transaction, with the same createdAt.
                    SELECT
                        coalesce(
                            sum(reference.quantity) FILTER (WHERE reference.discriminator = 'OrderModificationLine'),
                            -sum(reference.quantity) FILTER (WHERE refund.state <> 'Failed')
                        ) AS quantity
                    FROM order_line_reference AS reference
                    LEFT JOIN refund ON reference."refundId" = refund.id
                    WHERE reference."orderLineId" = line.id
                    GROUP BY reference."createdAt"
                ) AS changes
            )))
        END AS net_quantity
    FROM order_line AS line
    INNER JOIN "order" AS orders ON line."orderId" = orders.id
    LEFT JOIN LATERAL (
        SELECT sum(refund.total) AS total FROM payment
        INNER JOIN refund ON payment.id = refund."paymentId" AND refund.state <> 'Failed'
        WHERE payment."orderId" = orders.id
    ) AS refunds ON TRUE
),

-- These do not reliably advance the updatedAt of the customer's order: refunds, modifications, cancellations, and
-- changes to its seller orders.
order_changes AS (
    SELECT payment."orderId", refund."updatedAt" FROM refund
    INNER JOIN payment ON refund."paymentId" = payment.id
    UNION ALL
    SELECT "orderId", "updatedAt" FROM order_modification
    UNION ALL
    SELECT line."orderId", reference."updatedAt" FROM order_line_reference AS reference
    INNER JOIN order_line AS line ON reference."orderLineId" = line.id AND reference.discriminator = 'CancellationLine'
    UNION ALL
    SELECT id AS "orderId", "updatedAt" FROM "order"
    WHERE "aggregateOrderId" IS NOT NULL
),

latest_changes AS (
    SELECT coalesce(orders."aggregateOrderId", orders.id) AS order_id, max(order_changes."updatedAt") AS updated_at
    FROM order_changes
    INNER JOIN "order" AS orders ON order_changes."orderId" = orders.id
    GROUP BY coalesce(orders."aggregateOrderId", orders.id)
)

SELECT
    orders."customerId" AS customer_id,
    line."productVariantId" AS item_id,
    orders.code AS order_id,
    net.quantity,
    orders."orderPlacedAt" AS purchased_at,
    -- A cancellation rescales PROMOTION adjustments to the current quantity, and no other type.
    round(net.quantity * greatest(0, line.unit_price + (
        SELECT
            coalesce(sum(adjustment.amount / greatest(
                CASE WHEN adjustment.type <> 'PROMOTION' THEN line."orderPlacedQuantity" END, line.quantity, 1
            )), 0)
        FROM jsonb_to_recordset(line.adjustments::jsonb) AS adjustment (type text, amount numeric)
    ))) * 0.01 AS amount,
    orders."currencyCode" AS currency,
    greatest(orders."updatedAt", latest_changes.updated_at) AS updated_at
FROM "order" AS orders
INNER JOIN net_lines AS line ON orders.id = line."orderId"
LEFT JOIN latest_changes ON orders.id = latest_changes.order_id
-- A seller order's line is a copy with no reference to its original. Equal lines are paired in order of id.
LEFT JOIN LATERAL (
    SELECT copied."orderPlacedQuantity" - copied.net_quantity AS removed_quantity
    FROM net_lines AS copied
    WHERE
        orders.type = 'Aggregate' AND copied."aggregateOrderId" = orders.id
        AND (copied."productVariantId", copied."initialListPrice", copied."orderPlacedQuantity")
        = (line."productVariantId", line."initialListPrice", line."orderPlacedQuantity")
    ORDER BY copied.id
    LIMIT 1 OFFSET (
        SELECT count(*) FROM order_line AS earlier
        WHERE
            orders.type = 'Aggregate' AND earlier."orderId" = orders.id AND earlier.id < line.id
            AND (earlier."productVariantId", earlier."initialListPrice", earlier."orderPlacedQuantity")
            = (line."productVariantId", line."initialListPrice", line."orderPlacedQuantity")
    )
) AS seller_line ON TRUE
CROSS JOIN
    least(
        line.net_quantity, greatest(line."orderPlacedQuantity", line.quantity) - seller_line.removed_quantity
    ) AS net (quantity)
-- Excludes carts, and seller orders, which duplicate lines of the customer's order.
WHERE orders."orderPlacedAt" IS NOT NULL AND orders.type <> 'Seller';

-- name: items
WITH RECURSIVE storefront AS (
    SELECT id, "defaultLanguageCode" AS language, "defaultCurrencyCode" AS currency FROM channel
    WHERE code = '__default_channel__'
),

-- An entity's name is in the channel's language, or else in English, or else from its first translation.
translations AS (
    SELECT DISTINCT ON (translated.entity, translated."baseId") translated.entity, translated."baseId", translated.name
    FROM (
        SELECT 'product' AS entity, id, "baseId", "languageCode", name FROM product_translation
        UNION ALL
        SELECT 'collection' AS entity, id, "baseId", "languageCode", name FROM collection_translation
        UNION ALL
        SELECT 'facet_value' AS entity, id, "baseId", "languageCode", name FROM facet_value_translation
    ) AS translated
    CROSS JOIN storefront
    ORDER BY
        translated.entity, translated."baseId", translated.name = '',
        translated."languageCode" <> storefront.language, translated."languageCode" <> 'en', translated.id
),

paths AS (
    SELECT id, '{}'::text[] AS names FROM collection
    WHERE "isRoot"
    UNION ALL
    SELECT collection.id, paths.names || translated.name::text AS names
    FROM paths
    INNER JOIN collection ON paths.id = collection."parentId" AND NOT collection."isPrivate"
    INNER JOIN translations AS translated ON collection.id = translated."baseId" AND translated.entity = 'collection'
),

categories AS (
    SELECT
        link."productVariantId" AS variant_id,
        array_agg(array_to_string(paths.names, ' > ') ORDER BY cardinality(paths.names) DESC, paths.id ASC) AS paths
    FROM collection_product_variants_product_variant AS link
    INNER JOIN paths ON link."collectionId" = paths.id AND paths.names <> '{}'
    GROUP BY link."productVariantId"
),

stock AS (
    SELECT "productVariantId" AS variant_id, sum("stockOnHand" - "stockAllocated") AS units FROM stock_level
    GROUP BY "productVariantId"
),

prices AS (
    SELECT price."variantId" AS variant_id, min(price.price) * 0.01 AS price
    FROM product_variant_price AS price
    INNER JOIN storefront ON price."channelId" = storefront.id AND price."currencyCode" = storefront.currency
    GROUP BY price."variantId"
),

facets AS (
    SELECT link."productId" AS product_id, array_agg(translated.name ORDER BY translated.name) AS names
    FROM product_facet_values_facet_value AS link
    INNER JOIN translations AS translated
        ON link."facetValueId" = translated."baseId" AND translated.entity = 'facet_value'
    GROUP BY link."productId"
)

SELECT
    variant.id AS item_id,
    'product-' || product.id AS group_id,
    translated.name AS title,
    categories.paths[1] AS category,
    nullif(categories.paths[2:], '{}') AS other_categories,
    facets.names AS tags,
    prices.price,
    variant.enabled AND product.enabled AND (
        variant."trackInventory" = 'FALSE' OR (variant."trackInventory" = 'INHERIT' AND NOT defaults."trackInventory")
        OR coalesce(stock.units, 0) > CASE
            WHEN variant."useGlobalOutOfStockThreshold" THEN defaults."outOfStockThreshold"
            ELSE variant."outOfStockThreshold"
        END
    ) AS available
FROM product_variant AS variant
INNER JOIN product ON variant."productId" = product.id
CROSS JOIN global_settings AS defaults
LEFT JOIN translations AS translated ON product.id = translated."baseId" AND translated.entity = 'product'
LEFT JOIN categories ON variant.id = categories.variant_id
LEFT JOIN stock ON variant.id = stock.variant_id
LEFT JOIN prices ON variant.id = prices.variant_id
LEFT JOIN facets ON product.id = facets.product_id
WHERE variant."deletedAt" IS NULL AND product."deletedAt" IS NULL;

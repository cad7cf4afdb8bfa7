-- Timestamps outside the range of Python's datetime are returned as NULL.

-- name: search_customers
-- A loose index scan: one index probe per distinct id, however many rows each id has.
-- _find_ids_by_prefix adds merged ids, and mixed-case emails, which have their own indexes.
WITH RECURSIVE id_scan AS (
    SELECT
        search.prefix, 1 AS step,
        (
            SELECT min(stored.customer_id) FROM recsys._customer_rows AS stored
            WHERE stored.customer_id >= search.prefix
        ) AS customer_id
    FROM unnest(%(prefixes)s::text[]) AS search (prefix)  -- noqa: RF02
    UNION ALL
    SELECT
        id_scan.prefix, id_scan.step + 1 AS step,
        (
            SELECT min(stored.customer_id) FROM recsys._customer_rows AS stored
            WHERE stored.customer_id > id_scan.customer_id
        ) AS customer_id
    FROM id_scan
    WHERE starts_with(id_scan.customer_id, id_scan.prefix) AND id_scan.step < %(max_count)s  -- noqa: RF02
)

SELECT customer_id FROM id_scan
WHERE starts_with(customer_id, prefix)
UNION
SELECT unnest(recsys._find_ids_by_prefix(search.prefix, %(max_count)s)) AS customer_id  -- noqa: RF02
FROM unnest(%(prefixes)s::text[]) AS search (prefix)  -- noqa: RF02
ORDER BY customer_id
LIMIT %(max_count)s;

-- name: list_customers
SELECT
    requested.customer_id, history.item_count, history.latest_at,
    recsys._get_merge_target(requested.customer_id) AS merge_target
FROM unnest(%(customer_ids)s::text[]) AS requested (customer_id)  -- noqa: RF02
CROSS JOIN
    LATERAL (  -- noqa: ST05
        SELECT
            count(*) AS item_count,
            max(interests.latest_at) FILTER (
                WHERE interests.latest_at BETWEEN '0002-01-01' AND '9999-01-01'
            ) AS latest_at
        FROM recsys.interests
        WHERE interests.customer_id = requested.customer_id
    ) AS history;

-- name: get_customer
SELECT
    recsys._get_merge_target(%(customer_id)s) AS merge_target,
    exists(
        SELECT FROM recsys._customer_rows
        WHERE customer_id = any(recsys._list_id_spellings(%(customer_id)s))
    ) AS has_rows;

-- name: get_erasure_state
SELECT recsys._is_erased(%(customer_id)s) AS was_erased, now() AS checked_at;

-- name: list_customer_history
-- One row per item that customer_id bought, rated, dismissed or marked as a gift. A non-NULL item_id selects one item.
WITH feedback AS (
    SELECT
        item_id, bool_or(kind = 'ignore') AS is_gift, bool_or(kind = 'dismiss') AS is_dismissed,
        max(occurred_at) AS occurred_at
    FROM recsys.events
    WHERE customer_id = any(recsys._list_id_spellings(%(customer_id)s)) AND kind IN ('ignore', 'dismiss')
    GROUP BY item_id
),

rated AS (
    SELECT DISTINCT ON (latest.item_id)
        latest.item_id,
        CASE WHEN latest.rated_at BETWEEN '0002-01-01' AND '9999-01-01' THEN latest.rated_at END AS rated_at,
        round((1 + 4 * (latest.rating - scale.rating_min) / (scale.rating_max - scale.rating_min))::numeric, 1) AS stars
    FROM recsys._latest_ratings AS latest, recsys.settings AS scale
    WHERE latest.customer_id = any(recsys._list_id_spellings(%(customer_id)s))  -- noqa: RF02
    ORDER BY latest.item_id ASC, latest.rated_at DESC NULLS LAST
),

bought AS (
    SELECT
        item_id,
        sum(quantity) > 0 OR recsys._has_unreturned_units(array_agg(customer_id), item_id) AS has_unreturned_units,
        max(purchased_at) FILTER (
            WHERE quantity > 0 AND purchased_at BETWEEN '0002-01-01' AND '9999-01-01'
        ) AS bought_at
    FROM recsys.purchases
    WHERE customer_id = any(recsys._list_id_spellings(%(customer_id)s))
    GROUP BY item_id
    HAVING bool_or(quantity > 0)
)

SELECT
    item_id, bought.item_id IS NOT NULL AS is_bought, bought.has_unreturned_units, bought.bought_at, rated.stars,
    rated.rated_at, feedback.is_gift, feedback.is_dismissed
FROM bought
FULL JOIN rated USING (item_id)
FULL JOIN feedback USING (item_id)
WHERE
    item_id = coalesce(%(item_id)s, item_id) AND item_id NOT IN (  -- noqa: RF02
        SELECT charge.item_id FROM recsys._charges AS charge
    )
ORDER BY coalesce(bought.bought_at, rated.rated_at, feedback.occurred_at) DESC NULLS LAST, item_id ASC;

-- name: list_reasons
SELECT requested.item_id AS for_item_id, reason.item_id, reason.title, reason.share
FROM unnest(%(item_ids)s::text[]) AS requested (item_id)  -- noqa: RF02
CROSS JOIN LATERAL recsys.why(%(customer_id)s::text, requested.item_id) AS reason  -- noqa: RF02
ORDER BY requested.item_id, reason.rank;

-- name: get_rating_scale
SELECT rating_min, rating_max FROM recsys.settings;

-- name: list_facets
-- A loose index scan over the category and tag keys of the facet index.
WITH RECURSIVE facets AS (
    SELECT kind, kind || ':' COLLATE "C" AS facet_key, 0 AS step FROM unnest('{category, tag}'::text[]) AS kind
    UNION ALL
    SELECT
        facets.kind,
        (
            SELECT min(shelves.shelf) FROM recsys.shelves
            WHERE shelves.shelf > facets.facet_key
        ) AS facet_key,
        facets.step + 1 AS step
    FROM facets
    WHERE starts_with(facets.facet_key, facets.kind || ':') AND facets.step < 2000
)

-- A category's key is normalized, so its display name is read from one of its items.
SELECT
    facets.kind,
    coalesce(
        (
            SELECT item.category FROM recsys.shelves, recsys._lookup_item(shelves.item_id) AS item
            WHERE
                facets.kind = 'category' AND shelves.shelf = facets.facet_key
                AND recsys._make_category_facet(item.category) = facets.facet_key
            LIMIT 1
        ),
        rtrim(substr(facets.facet_key, length(facets.kind) + 2), '>')
    ) AS name
FROM facets
WHERE starts_with(facets.facet_key, facets.kind || ':') AND facets.step > 0
ORDER BY facets.facet_key;

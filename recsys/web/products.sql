-- name: list_items
SELECT
    requested.item_id, coalesce(nullif(item.title, ''), requested.item_id) AS display_name,
    item.category, item.tags, item.creator, item.price, item.url, item.image_url,
    item.is_charge, stats.dormant_since, stats.popularity, recsys._is_known_item(requested.item_id) AS is_known,
    item.item_id IS NULL AND EXISTS (SELECT FROM recsys._lookup_group(requested.item_id)) AS is_deleted,
    CASE WHEN item.item_id = requested.item_id THEN item.available END AS available
FROM unnest(%(item_ids)s::text[]) AS requested (item_id)  -- noqa: RF02
LEFT JOIN LATERAL recsys._lookup_item(requested.item_id) AS item ON TRUE
LEFT JOIN recsys.item_stats AS stats ON requested.item_id = stats.item_id;

-- name: search_items
SELECT array_agg(item_id) AS item_ids, bool_and(is_complete) AS is_complete
FROM recsys._search_items(%(text)s, %(max_count)s);

-- name: count_shared_buyers
SELECT other.item_id, counts.*
FROM unnest(%(item_ids)s::text[]) AS other (item_id)  -- noqa: RF02
CROSS JOIN LATERAL recsys._count_shared_buyers(%(item_id)s, other.item_id) AS counts  -- noqa: RF02
ORDER BY other.item_id;

-- Step 8. Runs steps 6 and 7 and writes the facet index (shelves), as plain DML in one transaction. TRUNCATE or
-- a table swap would block readers, could show them no rows, and would lose users' grants and views.

-- A refresh passes dirty_products and their item_ids. A rebuild passes neither.
CREATE OR REPLACE FUNCTION recsys._publish(
    config recsys.settings, part integer, part_count integer, dirty_products integer[] DEFAULT NULL,
    item_ids text[] DEFAULT NULL
)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    is_rebuild boolean := dirty_products IS NULL;
    build recsys.builds := (SELECT builds FROM recsys.builds INNER JOIN recsys._latest_build USING (build_id));
    old_product_ids text[];
BEGIN
    IF is_rebuild THEN
        DELETE FROM recsys.shelves;
        DELETE FROM recsys._model_stats;
        INSERT INTO recsys._model_stats (rebuild_id) VALUES (build.build_id);
        item_ids := ARRAY(SELECT item_id FROM recsys._item_numbers UNION SELECT item_id FROM recsys.items);
    ELSE
        -- A row that a trigger added while the previous build was publishing has a stale popularity.
        UPDATE recsys.shelves SET (popularity, product_no) = (
            SELECT coalesce(max(popularity), 0), max(product_no) FROM recsys._lookup_product(item_id)
        )
        WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM recsys.shelves WHERE shelf = 'shop' AND product_no IS NULL AND popularity > 0
            ORDER BY row_id
            LIMIT 5000
        ));

        old_product_ids := ARRAY(SELECT product_id FROM recsys._product_stats WHERE product_no = ANY(dirty_products));
        DELETE FROM recsys.shelves
        WHERE (shelf, popularity, item_id) IN (
            SELECT shelf COLLATE "C", popularity, item_id COLLATE "C" FROM recsys._build_facet_index_rows(item_ids)
            UNION
            SELECT 'shop', popularity, product_id FROM recsys._product_stats WHERE product_no = ANY(dirty_products)
        );
    END IF;

    PERFORM recsys._publish_products(config, dirty_products, item_ids);
    PERFORM recsys._finish_build(build, dirty_products);

    IF is_rebuild THEN
        DELETE FROM recsys._category_lifts;
        INSERT INTO recsys._category_lifts (scope, lift, shared_customers, facet, other_facet)
        SELECT scope, lift, shared_customers, facet, other_facet FROM recsys._staged_categories;
        PERFORM recsys._publish_word_rarities();
    END IF;

    PERFORM recsys._publish_lists(config, old_product_ids);
    PERFORM recsys._publish_similar_items(CASE WHEN NOT is_rebuild THEN old_product_ids || ARRAY(
        SELECT (SELECT product_id FROM recsys._product_stats WHERE product_no = list.product_no)
        FROM recsys._staged_lists AS list WHERE scope = 'customer'
    ) END);
    IF is_rebuild THEN
        PERFORM recsys._publish_signals(config.min_shared);
    END IF;

    -- Only a build sets product_no. A trigger leaves it NULL, since a concurrent rebuild may be renumbering.
    INSERT INTO recsys.shelves (shelf, popularity, item_id, price, facets, product_no)
    SELECT *, CASE WHEN shelf = 'shop' AND popularity > 0 THEN (
        SELECT product_no FROM recsys._product_stats WHERE product_id = item_id COLLATE "C" LIMIT 1
    ) END
    FROM recsys._build_facet_index_rows(item_ids);

    UPDATE recsys._model_stats SET (best_sellers, best_seller_shares) = (
        SELECT array_agg(product_no ORDER BY product_no), array_agg(share ORDER BY product_no)
        FROM (
            SELECT product_no, popularity / max(popularity) OVER () AS share
            FROM (
                SELECT DISTINCT popularity, item_id FROM recsys.shelves WHERE shelf = 'shop' AND popularity > 0
                ORDER BY popularity DESC, item_id
                LIMIT 100
            ) AS top_items
            CROSS JOIN LATERAL (
                SELECT product_no FROM recsys._product_stats WHERE product_id = top_items.item_id LIMIT 1
            ) AS product
        ) AS best_seller
    );
    UPDATE recsys.builds SET finished_at = clock_timestamp() WHERE build_id = build.build_id;
END;
$$;

COMMENT ON FUNCTION recsys._publish IS 'Internal: replaces the model, or its dirty_products, with the staged rows.';

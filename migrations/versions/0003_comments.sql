COMMENT ON TYPE recsys._seed IS
'Internal: an item that a list starts from, with its weight: from a history, a cart or the product page.';
COMMENT ON TYPE recsys._candidate IS
'Internal: a product that a source proposes, identified by item_id or by product_no.';
COMMENT ON TYPE recsys._contribution IS
'Internal: what one seed adds to one candidate''s score, and the source that it comes from.';
COMMENT ON TYPE recsys._title IS 'Internal: a title''s stemmed words, and each word''s share of the title''s weight.';
COMMENT ON TYPE recsys._list_entry IS
'Internal: a candidate that has passed the filter, resolved to one of its variants.';
COMMENT ON TYPE recsys._bonus IS
'Internal: score bonuses for sorted product numbers. That of products[i] is top * shares[i].';
COMMENT ON TYPE recsys._customer_profile IS
'Internal: a customer''s liked products, their summed embedding, and the size of the rerank window.';
COMMENT ON TYPE recsys._list_request IS
'Internal: the arguments, customer context and intermediate results of one call for a list.';
COMMENT ON TYPE recsys._sample IS 'Internal: the sampled chunks that contain a product, and its index in each.';
COMMENT ON TYPE recsys._pair IS 'Internal: one neighbour in a product''s list.';
COMMENT ON TABLE recsys._row_locks IS
'Internal: one row for each named lock. sql/locks.sql lists the names and their order.';
COMMENT ON TABLE recsys._item_embeddings IS
'Internal: a vector of 64 dimensions for each item, from co-purchases and descriptions.';
COMMENT ON TABLE recsys._product_features IS
'Internal: the ranking signals that do not depend on the customer, with the product''s embedding.';
COMMENT ON TABLE recsys._product_stats IS
'Internal: sales statistics for each product, which is an item or a group of variants.';
COMMENT ON TABLE recsys._model_stats IS 'Internal: one row, with the sums over all products.';
COMMENT ON TABLE recsys._category_lifts IS
'Internal: pairs of categories that sell together, with observed over expected co-occurrences.';
COMMENT ON TABLE recsys._norms IS
'Internal: each product''s squared norm, weighted pair count, and number of histories or orders.';
COMMENT ON TABLE recsys._dirty_products IS 'Internal: products with changes that their lists do not reflect yet.';
COMMENT ON TABLE recsys._experiment_snapshots IS 'Internal: an experiment''s results at earlier points in time.';
COMMENT ON TABLE recsys._staged_build IS
'Internal: one row during a build. A crash empties it, which shows that the staged rows are lost.';
COMMENT ON TABLE recsys._staged_categories IS 'Internal: the category pairs that a build has found.';
COMMENT ON TABLE recsys.shelves IS
'Internal: the facet index, and the top-N lists of each category, tag, creator and title word.';

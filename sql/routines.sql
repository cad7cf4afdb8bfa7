-- The files of routines and views, in the order in which `recsys migrate` declares them. The files in install/
-- run first: see recsys/schema/script.py for the full order.

\ir model/jobs/builds.sql

\ir admin/current_settings.sql
\ir admin/use_preset.sql
\ir admin/rating_scale.sql

\ir customers/customer_rows.sql
\ir customers/customer_ids.sql

\ir catalog/products.sql
\ir catalog/deleted_items.sql
\ir catalog/categories.sql
\ir catalog/titles.sql
\ir catalog/facet_index.sql

\ir ingest/described_items.sql
\ir ingest/item_changes.sql

\ir model/build/keys.sql
\ir model/build/interests.sql

\ir customers/digests.sql
\ir locks.sql

\ir ingest/rows.sql
\ir ingest/1_owners.sql
\ir ingest/2_orders.sql
\ir ingest/3_cancellations.sql
\ir ingest/4_duplicates.sql
\ir ingest/ingest.sql
\ir ingest/batches.sql
\ir ingest/append.sql
\ir ingest/write_batch.sql
\ir ingest/cancel_order.sql
\ir ingest/returns.sql

\ir customers/exports.sql
\ir customers/undo_event.sql
\ir customers/undo_rating.sql
\ir customers/merge_customers.sql
\ir customers/merge_check.sql
\ir customers/forget_customer.sql

\ir model/build/1_items.sql
\ir model/build/2_buyers.sql
\ir model/build/3_norms.sql
\ir model/build/4_pairs.sql
\ir model/build/5_categories.sql
\ir model/build/momentum.sql
\ir model/build/6_products.sql
\ir model/build/7_lists.sql
\ir model/build/8_publish.sql

\ir model/refresh/change_log.sql
\ir model/refresh/plan.sql
\ir model/refresh/apply_change_log.sql
\ir model/refresh/refresh.sql

\ir model/jobs/clear_tables.sql

\ir sync/source_query.sql
\ir sync/mirrored_rows.sql
\ir sync/1_read.sql
\ir sync/2_write.sql
\ir sync/takeover.sql
\ir sync/items.sql
\ir sync/record_sync.sql
\ir sync/sync.sql
\ir sync/connect.sql

\ir model/jobs/build_lock.sql
\ir model/jobs/begin_build.sql
\ir model/jobs/stages.sql
\ir model/jobs/procedures.sql

\ir ranking/request.sql
\ir ranking/rules.sql
\ir ranking/best_sellers.sql
\ir ranking/1_history.sql
\ir ranking/2_scores.sql
\ir ranking/backoff.sql
\ir ranking/evidence.sql
\ir ranking/alternatives.sql
\ir ranking/contributions.sql
\ir ranking/3_candidates.sql
\ir ranking/4_filter.sql
\ir ranking/reasons.sql
\ir ranking/5_fill.sql

\ir ranking/stale_embeddings.sql
\ir ranking/signals.sql
\ir ranking/rerank.sql
\ir ranking/store_weights.sql

\ir baselines/customer_vectors.sql
\ir baselines/user_based.sql
\ir baselines/segments.sql
\ir baselines/build_segments.sql
\ir baselines/baseline_list.sql

\ir experiments/impressions.sql
\ir experiments/experiments.sql
\ir experiments/net_sales.sql
\ir experiments/aggregate_impressions.sql
\ir experiments/arm_sums.sql
\ir experiments/lift.sql
\ir experiments/verdicts.sql
\ir experiments/results.sql
\ir experiments/placement_report.sql
\ir experiments/pruning.sql

\ir api/recommend.sql
\ir api/product_page.sql
\ir api/for_cart.sql
\ir api/best_sellers.sql
\ir api/buy_again.sql
\ir api/bundles.sql
\ir api/why.sql
\ir api/audience.sql
\ir api/call_list.sql
\ir api/campaign.sql
\ir api/page.sql
\ir api/id_overloads.sql

\ir admin/search.sql
\ir admin/shared_buyers.sql
\ir admin/rule_states.sql

\ir admin/status.sql
\ir admin/problems.sql
\ir admin/roles.sql
\ir admin/replication.sql

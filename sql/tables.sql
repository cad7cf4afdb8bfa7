-- The current tables and types. A fresh install runs these files, and schema/triggers.sql after the routines.
-- An upgrade runs migrations/versions/ instead, and a test checks that both produce the same schema.

\ir schema/purchases.sql
\ir schema/ratings.sql
\ir schema/events.sql
\ir schema/items.sql
\ir schema/rules.sql
\ir schema/settings.sql
\ir schema/customers.sql
\ir schema/ingest.sql
\ir schema/ingest_types.sql
\ir schema/sync.sql
\ir schema/experiments.sql
\ir schema/model.sql
\ir schema/tuning.sql
\ir schema/builds.sql
\ir schema/pending.sql
\ir schema/job.sql
\ir schema/staging.sql
\ir schema/baselines.sql
\ir schema/types.sql
\ir schema/privileges.sql

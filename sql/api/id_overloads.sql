-- PostgreSQL resolves all anycompatible arguments to one type, but why(17850, '85123A') must work. So in a function
-- with two ids, one is text, and these overloads cast an integer or a UUID to it.

CREATE OR REPLACE FUNCTION recsys.similar_to(
    item_id anyelement, %(list_arguments)s, customer_id anycompatible DEFAULT NULL::text
)
RETURNS SETOF recsys.list_row
LANGUAGE sql STABLE PARALLEL SAFE ROWS 10
AS 'SELECT * FROM recsys.similar_to($1::pg_catalog.text, %(pass_list_arguments)s, customer_id => customer_id)';

COMMENT ON FUNCTION recsys.similar_to(anyelement, %(list_argument_types)s, anycompatible) IS
'Overload for an integer or UUID item_id.';

CREATE OR REPLACE FUNCTION recsys.bought_together(
    item_id anyelement, %(list_arguments)s, customer_id anycompatible DEFAULT NULL::text
)
RETURNS SETOF recsys.list_row
LANGUAGE sql STABLE PARALLEL SAFE ROWS 10
AS 'SELECT * FROM recsys.bought_together($1::pg_catalog.text, %(pass_list_arguments)s, customer_id => customer_id)';

COMMENT ON FUNCTION recsys.bought_together(anyelement, %(list_argument_types)s, anycompatible) IS
'Overload for an integer or UUID item_id.';

CREATE OR REPLACE FUNCTION recsys.bought_next(
    item_id anyelement, %(list_arguments)s, customer_id anycompatible DEFAULT NULL::text
)
RETURNS SETOF recsys.list_row
LANGUAGE sql STABLE PARALLEL SAFE ROWS 10
AS 'SELECT * FROM recsys.bought_next($1::pg_catalog.text, %(pass_list_arguments)s, customer_id => customer_id)';

COMMENT ON FUNCTION recsys.bought_next(anyelement, %(list_argument_types)s, anycompatible) IS
'Overload for an integer or UUID item_id.';

CREATE OR REPLACE FUNCTION recsys.alternatives(
    item_id anyelement, %(list_arguments)s, customer_id anycompatible DEFAULT NULL::text
)
RETURNS SETOF recsys.list_row
LANGUAGE sql STABLE PARALLEL SAFE ROWS 10
AS 'SELECT * FROM recsys.alternatives($1::pg_catalog.text, %(pass_list_arguments)s, customer_id => customer_id)';

COMMENT ON FUNCTION recsys.alternatives(anyelement, %(list_argument_types)s, anycompatible) IS
'Overload for an integer or UUID item_id.';

CREATE OR REPLACE FUNCTION recsys.why(customer_id anycompatible, item_id bigint)
RETURNS SETOF recsys.reason
LANGUAGE sql STABLE PARALLEL SAFE
AS 'SELECT * FROM recsys.why($1, $2::pg_catalog.text)';

COMMENT ON FUNCTION recsys.why(anycompatible, bigint) IS 'Overload for an integer item_id.';

CREATE OR REPLACE FUNCTION recsys.why(customer_id anycompatible, item_id uuid)
RETURNS SETOF recsys.reason
LANGUAGE sql STABLE PARALLEL SAFE
AS 'SELECT * FROM recsys.why($1, $2::pg_catalog.text)';

COMMENT ON FUNCTION recsys.why(anycompatible, uuid) IS 'Overload for a UUID item_id.';

CREATE OR REPLACE FUNCTION recsys.undo_event(customer_id anycompatible, item_id bigint, kind text)
RETURNS boolean
LANGUAGE sql
AS 'SELECT * FROM recsys.undo_event($1, $2::pg_catalog.text, $3)';

COMMENT ON FUNCTION recsys.undo_event(anycompatible, bigint, text) IS 'Overload for an integer item_id.';

CREATE OR REPLACE FUNCTION recsys.undo_event(customer_id anycompatible, item_id uuid, kind text)
RETURNS boolean
LANGUAGE sql
AS 'SELECT * FROM recsys.undo_event($1, $2::pg_catalog.text, $3)';

COMMENT ON FUNCTION recsys.undo_event(anycompatible, uuid, text) IS 'Overload for a UUID item_id.';

CREATE OR REPLACE FUNCTION recsys.merge_customers(from_id anycompatible, into_id bigint)
RETURNS void
LANGUAGE sql
AS 'SELECT * FROM recsys.merge_customers($1, $2::pg_catalog.text)';

COMMENT ON FUNCTION recsys.merge_customers(anycompatible, bigint) IS 'Overload for an integer into_id.';

CREATE OR REPLACE FUNCTION recsys.merge_customers(from_id anycompatible, into_id uuid)
RETURNS void
LANGUAGE sql
AS 'SELECT * FROM recsys.merge_customers($1, $2::pg_catalog.text)';

COMMENT ON FUNCTION recsys.merge_customers(anycompatible, uuid) IS 'Overload for a UUID into_id.';

CREATE OR REPLACE FUNCTION recsys.record_return(
    order_id anycompatible, item_id anyelement, quantity numeric DEFAULT NULL, source text DEFAULT NULL,
    returned_at timestamptz DEFAULT NULL, batch_id text DEFAULT NULL, customer_id text DEFAULT NULL
)
RETURNS numeric
LANGUAGE sql
AS 'SELECT recsys.record_return($1, $2::pg_catalog.text, $3, $4, $5, $6, $7)';

COMMENT ON FUNCTION recsys.record_return(anycompatible, anyelement, numeric, text, timestamptz, text, text) IS
'Overload for an integer or UUID item_id.';

CREATE OR REPLACE FUNCTION recsys.record_click(
    impression_id bigint, item_id anyelement, clicked_at timestamptz DEFAULT now()
)
RETURNS boolean
LANGUAGE sql
AS 'SELECT recsys.record_click($1, $2::pg_catalog.text, $3)';

COMMENT ON FUNCTION recsys.record_click(bigint, anyelement, timestamptz) IS 'Overload for an integer or UUID item_id.';

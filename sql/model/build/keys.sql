CREATE OR REPLACE FUNCTION recsys._make_order_key(source text, order_id text)
RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN quote_literal(coalesce(source, '')) || order_id;

COMMENT ON FUNCTION recsys._make_order_key IS 'Internal: combines source and order_id into one unique text key.';

CREATE OR REPLACE FUNCTION recsys._hash_order(source text, order_id text)
RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN hashtextextended(order_id, coalesce(hashtext(nullif(source, '')), 2));

COMMENT ON FUNCTION recsys._hash_order IS 'Internal: a 64-bit hash of source and order_id.';

-- Builds identify buyers only by this hash, which sorts faster than text and keeps customer ids out of _chunks.
CREATE OR REPLACE FUNCTION recsys._hash_buyer(customer_id text, guest_key text)
RETURNS bigint
LANGUAGE sql STABLE PARALLEL SAFE
RETURN coalesce(hashtextextended(recsys._normalize_customer_id(customer_id), 0), hashtextextended(guest_key, 1));

COMMENT ON FUNCTION recsys._hash_buyer IS 'Internal: a 64-bit hash of the normalized customer_id, or of guest_key.';

-- Ids often follow catalogue order, so breaking ties by item_id would favour pairs that are adjacent in the catalogue.
CREATE OR REPLACE FUNCTION recsys._compute_tie_breaker(seed bigint, item_id text)
RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN hashtextextended(item_id, seed);

COMMENT ON FUNCTION recsys._compute_tie_breaker IS 'Internal: a pseudo-random sort key for items bought at one time.';

-- The 24 hours allow for a wrong time zone. Anything later, such as the year 2062, is taken for a typing error.
CREATE OR REPLACE FUNCTION recsys._drop_future_time(occurred_at timestamptz)
RETURNS timestamptz
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN occurred_at < now() + interval '24 hours' THEN occurred_at END;

COMMENT ON FUNCTION recsys._drop_future_time IS 'Internal: returns occurred_at, or NULL if it is in the future.';

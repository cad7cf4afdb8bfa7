CREATE OR REPLACE FUNCTION recsys._compute_erasure_digest(salt uuid, kind text, id text)
RETURNS bytea
LANGUAGE sql STABLE PARALLEL SAFE
RETURN sha256(uuid_send(salt) || convert_to(kind || ':' || id, 'UTF8'));

COMMENT ON FUNCTION recsys._compute_erasure_digest IS 'Internal: returns the salted SHA-256 of kind and id.';

-- Hashes only the last ten digits, so that a number matches with or without its country code.
CREATE OR REPLACE FUNCTION recsys._make_phone_id(salt uuid, phone text)
RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN 'phone:' || left(encode(recsys._compute_erasure_digest(
    salt, 'phone', substring(ltrim(regexp_replace(phone, '[^0-9]', '', 'g'), '0'), '[0-9]{7,10}$')
), 'hex'), 24);

COMMENT ON FUNCTION recsys._make_phone_id IS 'Internal: returns a pseudonymous customer id for phone.';

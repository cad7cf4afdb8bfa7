CREATE OR REPLACE FUNCTION recsys._tokenize_title(title text)
RETURNS TABLE (word text)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 4
AS $$
    SELECT word
    FROM (SELECT unnest(tsvector_to_array(to_tsvector('pg_catalog.english', left(title, 200))))) AS stem (word)
    WHERE word ~ '^[^0-9]{3}'
$$;

COMMENT ON FUNCTION recsys._tokenize_title IS 'Internal: the word stems of title, without sizes and codes.';

CREATE OR REPLACE FUNCTION recsys._publish_word_rarities()
RETURNS void
LANGUAGE sql
AS $$
    DELETE FROM recsys._words;
    INSERT INTO recsys._words (rarity, word)
    SELECT ln(1 + (SELECT count(*) FROM recsys._product_stats) / count(*)::float8), word
    FROM (SELECT unnest(words) AS word FROM recsys._product_stats) AS title_words
    GROUP BY word;
$$;

COMMENT ON FUNCTION recsys._publish_word_rarities IS
'Internal: rewrites _words with each word''s inverse document frequency.';

-- A word that is not in _words is omitted, but counts in cardinality(words). The shares then sum to less than 1.
CREATE OR REPLACE FUNCTION recsys._compute_title_weights(words text[], OUT title recsys._title)
LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
BEGIN
    SELECT array_agg(word), array_agg(share) INTO title
    FROM (
        SELECT word, rarity ^ 2 / avg(rarity ^ 2) OVER () / cardinality(words) AS share
        FROM recsys._words WHERE word = ANY(words)
    ) AS weighted_words;
END;
$$;

COMMENT ON FUNCTION recsys._compute_title_weights IS 'Internal: words, each weighted by its squared rarity.';

CREATE OR REPLACE FUNCTION recsys._compute_title_similarity(title recsys._title, words text[])
RETURNS TABLE (title_similarity double precision)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
AS $$
    SELECT coalesce(sum(share)::float8 * count(*) / cardinality(words), 0)
    FROM (SELECT unnest(title.words) AS word, unnest(title.shares) AS share) AS title_word
    WHERE title.words && words AND word = ANY(words)
$$;

COMMENT ON FUNCTION recsys._compute_title_similarity IS 'Internal: the weighted overlap of title and words, 0 to 1.';

CALL recsys._allow('{analyst, app}', 'SELECT', '{_words}');

-- sql/model/build/4_pairs.sql in Spark SQL, for one scope. test_engines.py checks that both give the same lists.
WITH occurrences AS (
    SELECT
        buyer,
        chunk,
        index,
        element_at(products, index) AS product_no,
        CASE WHEN :scope = 'next' AND element_at(days, index) > 0
            THEN size(days) + 1 - array_position(reverse(days), element_at(days, index))
        END AS day_end,
        weight * coalesce(power(element_at(interests, index), 2), 1) AS norm
    FROM chunks LATERAL VIEW explode(sequence(first_index, last_index)) AS index
),

-- Spark applies this limit before the shuffle, so no task receives all buyers of a best seller.
samples AS (
    SELECT *
    FROM (SELECT *, row_number() OVER (PARTITION BY product_no ORDER BY buyer, chunk) AS sample_rank FROM occurrences)
    WHERE sample_rank <= :max_buyers
),

sampled AS (
    SELECT
        *,
        sum(norm) OVER (PARTITION BY product_no) AS sampled_norm,
        count(*) OVER (PARTITION BY product_no, buyer) > 1 AS is_repeat_buyer
    FROM samples
),

-- The self-join is by chunk, which spreads a best seller's pairs over every task.
pairs AS (
    SELECT
        product_no,
        sampled_norm,
        buyer,
        is_repeat_buyer,
        element_at(products, other_index) AS neighbour,
        CASE
            WHEN interests IS NULL THEN weight
            WHEN greatest(element_at(interests, index), element_at(interests, other_index)) > 0 OR :shared_dislikes
                THEN weight * element_at(interests, index) * element_at(interests, other_index)
            ELSE 0
        END / coalesce(other_index - day_end, 1) AS dot_product
    FROM sampled
    INNER JOIN chunks USING (buyer, chunk)
        LATERAL VIEW explode(
            sequence(greatest(index - :pair_window, 1), least(index + :pair_window, size(products)))
        ) AS other_index
    WHERE CASE WHEN :scope = 'next' THEN other_index - day_end BETWEEN 1 AND 5 ELSE other_index <> index END
),

sums AS (
    SELECT product_no, neighbour, max(sampled_norm) AS sampled_norm, sum(dot_product) AS dot_product, count(*) AS shared
    FROM (
        SELECT product_no, neighbour, sampled_norm, dot_product FROM pairs WHERE NOT is_repeat_buyer
        UNION ALL
        SELECT product_no, neighbour, max(sampled_norm), sum(dot_product) FROM pairs WHERE is_repeat_buyer
        GROUP BY product_no, neighbour, buyer
    )
    GROUP BY product_no, neighbour
),

scores AS (
    SELECT
        sums.product_no,
        neighbour,
        own.list_length,
        cast(shared AS int) AS shared,
        own.norm / sampled_norm AS scale,
        cast(
            CASE
                WHEN own.occurrences <= :max_buyers THEN dot_product
                ELSE greatest(dot_product, least(dot_product * (scale - (scale - 1) / sqrt(shared)), other.norm))
            END / (:shrinkage + CASE
                WHEN :asymmetry = 0.5 THEN sqrt(own.norm * other.norm)
                ELSE power(own.norm, :asymmetry) * power(other.norm, 1 - :asymmetry)
            END) AS float
        ) AS score
    FROM sums
    INNER JOIN norms AS own ON sums.product_no = own.product_no
    INNER JOIN norms AS other ON sums.neighbour = other.product_no
    WHERE shared >= :min_shared AND dot_product > 1e-14 * sampled_norm
),

lists AS (
    SELECT product_no, array_sort(collect_list(struct(neighbour, score, shared))) AS list
    FROM (
        SELECT *, row_number() OVER (PARTITION BY product_no ORDER BY score DESC, shared DESC, neighbour) AS rank
        FROM scores
    )
    WHERE rank <= :neighbours AND rank <= list_length
    GROUP BY product_no
)

SELECT product_no, list.neighbour AS neighbours, list.score AS scores, list.shared AS shared_customers
FROM lists

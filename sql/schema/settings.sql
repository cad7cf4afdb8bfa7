CREATE TABLE recsys.settings (
    neighbours integer NOT NULL DEFAULT 100 CHECK (neighbours BETWEEN 1 AND 100000),
    pair_window integer DEFAULT 50 CHECK (pair_window BETWEEN 1 AND 1000000),
    customer_discount double precision NOT NULL DEFAULT 0.5 CHECK (customer_discount BETWEEN 0 AND 2),
    asymmetry double precision NOT NULL DEFAULT 0.5 CHECK (asymmetry BETWEEN 0 AND 1),
    shrinkage double precision NOT NULL DEFAULT 2 CHECK (shrinkage BETWEEN 0 AND 1000000),
    min_shared integer NOT NULL DEFAULT 2 CHECK (min_shared >= 1),
    shared_dislikes boolean NOT NULL DEFAULT FALSE,
    hide_dormant boolean NOT NULL DEFAULT TRUE,
    max_buyers integer DEFAULT 10000 CHECK (max_buyers >= 1),
    momentum double precision NOT NULL DEFAULT 1 CHECK (momentum BETWEEN 0 AND 10),
    momentum_half_life interval NOT NULL DEFAULT '7 days'
    CHECK (momentum_half_life BETWEEN '1 minute' AND '100 years'),
    discovery double precision NOT NULL DEFAULT 0.25 CHECK (discovery BETWEEN 0 AND 2),
    specificity double precision NOT NULL DEFAULT 0.25 CHECK (specificity BETWEEN 0 AND 2),
    popularity_bias double precision NOT NULL DEFAULT 0 CHECK (popularity_bias BETWEEN 0 AND 1),
    popular_blend double precision NOT NULL DEFAULT 0.2 CHECK (popular_blend BETWEEN 0 AND 100),
    order_pairs boolean NOT NULL DEFAULT TRUE,
    history_size integer DEFAULT 100 CHECK (history_size >= 1),
    history_decay double precision NOT NULL DEFAULT 0.5 CHECK (history_decay BETWEEN 0 AND 10),
    view_weight double precision NOT NULL DEFAULT 0.2 CHECK (view_weight BETWEEN 0 AND 1),
    cart_weight double precision NOT NULL DEFAULT 0.5 CHECK (cart_weight BETWEEN 0 AND 1),
    wishlist_weight double precision NOT NULL DEFAULT 0.5 CHECK (wishlist_weight BETWEEN 0 AND 1),
    event_share double precision NOT NULL DEFAULT 0.2 CHECK (event_share BETWEEN 0 AND 0.9),
    event_retention interval DEFAULT '90 days' CHECK (event_retention BETWEEN '1 minute' AND '100 years'),
    user_neighbours integer NOT NULL DEFAULT 50 CHECK (user_neighbours BETWEEN 1 AND 10000),
    user_sample double precision NOT NULL DEFAULT 1 CHECK (user_sample > 0 AND user_sample <= 1),
    user_min_items integer NOT NULL DEFAULT 1 CHECK (user_min_items >= 1),
    user_drop_popular double precision NOT NULL DEFAULT 0 CHECK (user_drop_popular BETWEEN 0 AND 1),
    user_drop_rare double precision NOT NULL DEFAULT 0 CHECK (user_drop_rare BETWEEN 0 AND 1),
    user_by_category boolean NOT NULL DEFAULT FALSE,
    segment_matches integer NOT NULL DEFAULT 3 CHECK (segment_matches BETWEEN 1 AND 100),
    rating_min double precision NOT NULL DEFAULT 1 CHECK (rating_min BETWEEN -1000000 AND 1000000),
    rating_max double precision NOT NULL DEFAULT 5 CHECK (rating_max BETWEEN -1000000 AND 1000000),
    only_row boolean PRIMARY KEY DEFAULT TRUE CHECK (only_row),
    rare_neighbours integer DEFAULT 20 CHECK (rare_neighbours BETWEEN 1 AND 100000),
    next_pairs boolean NOT NULL DEFAULT TRUE,
    next_weight double precision NOT NULL DEFAULT 2.5 CHECK (next_weight BETWEEN 0 AND 100),
    beyond_chance boolean NOT NULL DEFAULT TRUE,
    borrowing double precision NOT NULL DEFAULT 1 CHECK (borrowing BETWEEN 0 AND 100),
    variety double precision NOT NULL DEFAULT 0.3 CHECK (variety BETWEEN 0 AND 0.9),
    impression_retention interval DEFAULT '180 days' CHECK (impression_retention BETWEEN '1 day' AND '100 years'),
    tuned boolean NOT NULL DEFAULT FALSE,
    CONSTRAINT rating_min_is_below_rating_max CHECK (rating_min < rating_max)
);

INSERT INTO recsys.settings DEFAULT VALUES;

COMMENT ON TABLE recsys.settings IS 'The model''s settings, in one row. Change them with UPDATE.';
COMMENT ON COLUMN recsys.settings.neighbours IS 'Similar items kept for each item.';
COMMENT ON COLUMN recsys.settings.rare_neighbours IS
'An item keeps this many similar items and one more for each buyer, up to neighbours. NULL: all of those.';
COMMENT ON COLUMN recsys.settings.pair_window IS
'Items pair when at most this many places apart in a history. NULL: any distance.';
COMMENT ON COLUMN recsys.settings.customer_discount IS 'How much less a customer with many items weighs.';
COMMENT ON COLUMN recsys.settings.asymmetry IS '0.5 is the cosine. Higher favours popular neighbours.';
COMMENT ON COLUMN recsys.settings.shrinkage IS 'Lowers scores that rest on few customers.';
COMMENT ON COLUMN recsys.settings.min_shared IS
'Customers that a pair needs. At 1, a list can reveal one person''s purchases.';
COMMENT ON COLUMN recsys.settings.shared_dislikes IS 'Whether two dislikes count as agreement.';
COMMENT ON COLUMN recsys.settings.hide_dormant IS 'Hide items that have stopped selling, unless marked available.';
COMMENT ON COLUMN recsys.settings.max_buyers IS 'Customers sampled for a best seller. NULL: all.';
COMMENT ON COLUMN recsys.settings.momentum IS 'How much personal lists favour what is selling now. 0: not at all.';
COMMENT ON COLUMN recsys.settings.momentum_half_life IS 'The age at which a sale counts half as recent.';
COMMENT ON COLUMN recsys.settings.discovery IS
'How much personal lists favour items whose recent buyers are new to them.';
COMMENT ON COLUMN recsys.settings.specificity IS 'How much personal lists avoid items that go with everything.';
COMMENT ON COLUMN recsys.settings.popularity_bias IS 'How much personal lists favour items with many recent buyers.';
COMMENT ON COLUMN recsys.settings.popular_blend IS 'What the top best seller adds to its score in personal lists.';
COMMENT ON COLUMN recsys.settings.order_pairs IS 'Whether the rebuild also learns pairs within orders.';
COMMENT ON COLUMN recsys.settings.next_pairs IS 'Whether the rebuild also learns what is bought on a later day.';
COMMENT ON COLUMN recsys.settings.next_weight IS 'How much personal lists favour what follows the latest purchases.';
COMMENT ON COLUMN recsys.settings.beyond_chance IS
'Whether product pages, carts and reasons allow for chance. If not, they go by the plain score.';
COMMENT ON COLUMN recsys.settings.borrowing IS
'How much product pages and carts borrow from categories, titles and neighbours'' neighbours.';
COMMENT ON COLUMN recsys.settings.tuned IS 'Whether personal lists use ranking_weights. recsys tune --apply sets it.';
COMMENT ON COLUMN recsys.settings.variety IS 'The share that each further item of a category loses in a personal list.';
COMMENT ON COLUMN recsys.settings.history_size IS 'A customer''s newest items that shape their list. NULL: all.';
COMMENT ON COLUMN recsys.settings.history_decay IS 'How much less a customer''s older items weigh.';
COMMENT ON COLUMN recsys.settings.view_weight IS 'The interest that a view shows, where a purchase is 1.';
COMMENT ON COLUMN recsys.settings.cart_weight IS 'The interest that adding to the cart shows.';
COMMENT ON COLUMN recsys.settings.wishlist_weight IS 'The interest that adding to a wishlist shows.';
COMMENT ON COLUMN recsys.settings.event_share IS 'The most of a buyer''s history that browsing may make up.';
COMMENT ON COLUMN recsys.settings.event_retention IS
'How long views, cart adds and wishlists count. The rebuild deletes older ones. NULL: for ever.';
COMMENT ON COLUMN recsys.settings.impression_retention IS
'How long impressions are kept, or those of an experiment after its end. The rebuild deletes them. NULL: for ever.';
COMMENT ON COLUMN recsys.settings.user_neighbours IS 'user_based: the similar customers who vote.';
COMMENT ON COLUMN recsys.settings.user_sample IS 'user_based: the share of customers to compare with.';
COMMENT ON COLUMN recsys.settings.user_min_items IS 'user_based: customers with fewer items are left out.';
COMMENT ON COLUMN recsys.settings.user_drop_popular IS 'user_based: the share of items to drop, most popular first.';
COMMENT ON COLUMN recsys.settings.user_drop_rare IS 'user_based: the share of items to drop, least popular first.';
COMMENT ON COLUMN recsys.settings.user_by_category IS 'user_based: compare customers within one category.';
COMMENT ON COLUMN recsys.settings.segment_matches IS 'cluster: the segments that a customer is matched to.';
COMMENT ON COLUMN recsys.settings.rating_min IS 'The worst rating.';
COMMENT ON COLUMN recsys.settings.rating_max IS 'The best rating.';
COMMENT ON COLUMN recsys.settings.only_row IS 'Always true: it keeps the table at one row.';

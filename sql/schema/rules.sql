CREATE TABLE recsys.rules (
    rule_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    action text NOT NULL CHECK (action IN ('block', 'pin', 'boost', 'bury', 'feature')),
    item_id text COLLATE "C" CHECK (octet_length(item_id) BETWEEN 1 AND 500),
    category text CHECK (octet_length(category) BETWEEN 1 AND 2000),
    for_item_id text COLLATE "C" CHECK (octet_length(for_item_id) BETWEEN 1 AND 500),
    strength double precision NOT NULL DEFAULT 2,
    starts_at timestamptz,
    ends_at timestamptz,
    note text,
    CONSTRAINT a_rule_names_either_item_id_or_category CHECK (num_nonnulls(item_id, category) = 1),
    CONSTRAINT a_pin_needs_for_item_id CHECK (action <> 'pin' OR for_item_id IS NOT NULL),
    CONSTRAINT a_feature_needs_item_id CHECK (action <> 'feature' OR item_id IS NOT NULL),
    CONSTRAINT for_item_id_pins_or_blocks_another_item CHECK (
        for_item_id IS NULL
        OR (action IN ('block', 'pin', 'feature') AND item_id IS NOT NULL AND item_id <> for_item_id)
    ),
    -- A request looks at every candidate that the strongest boost could lift into its list.
    CONSTRAINT strength_is_1_to_10_or_for_bury_to_1000000 CHECK (
        strength BETWEEN 1 AND CASE action WHEN 'bury' THEN 1000000 ELSE 10 END
    ),
    CONSTRAINT starts_at_is_before_ends_at CHECK (starts_at < ends_at)
);

CREATE INDEX rules_by_item ON recsys.rules (item_id) WHERE item_id IS NOT NULL;
CREATE INDEX rules_by_category ON recsys.rules (category) WHERE category IS NOT NULL;
CREATE INDEX rules_by_list ON recsys.rules (for_item_id) WHERE for_item_id IS NOT NULL;
CREATE INDEX rules_by_boost ON recsys.rules (strength) WHERE action = 'boost';
CREATE INDEX rules_to_feature ON recsys.rules (rule_id) WHERE action = 'feature';

COMMENT ON TABLE recsys.rules IS 'Merchandising rules. They apply from the next request, without a rebuild.';
COMMENT ON COLUMN recsys.rules.rule_id IS 'Generated. Pins appear in its order.';
COMMENT ON COLUMN recsys.rules.action IS 'block, pin, boost, bury or feature.';
COMMENT ON COLUMN recsys.rules.item_id IS 'The item that the rule is about, unless it is about a category.';
COMMENT ON COLUMN recsys.rules.category IS 'The category that the rule is about.';
COMMENT ON COLUMN recsys.rules.for_item_id IS
'For a pin, whose lists it tops. For a block, the other half of a pair. For a feature, whose buyers see it.';
COMMENT ON COLUMN recsys.rules.strength IS 'What a boost multiplies scores by, and a bury divides them by.';
COMMENT ON COLUMN recsys.rules.starts_at IS 'When it starts. NULL: at once.';
COMMENT ON COLUMN recsys.rules.ends_at IS 'When it ends. NULL: never.';
COMMENT ON COLUMN recsys.rules.note IS 'Why it is there.';

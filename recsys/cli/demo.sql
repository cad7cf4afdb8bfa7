-- name: simulate_experiment
-- Each synthetic visitor gets one impression in the last 14 days. The treatment arm clicks and buys 30% more often.
DO $$
DECLARE
    experiment constant text := 'Synthetic visitors';
    start_time timestamptz := recsys._get_model_clock() - interval '14 days';
    item_ids text[] := ARRAY(SELECT item_id FROM recsys.best_sellers(n => 1000));
    visitor_id text;
    shown_at timestamptz;
    shown_ids text[];
    sample double precision;
    impressions jsonb[];
    impression_ids bigint[];
    clicks jsonb[];
    purchases jsonb[];
BEGIN
    DELETE FROM recsys.experiments WHERE name = experiment;
    DELETE FROM recsys.impressions WHERE placement = 'synthetic home page';
    DELETE FROM recsys.purchases WHERE source = 'synthetic';
    PERFORM setseed(0), recsys.start_experiment(experiment, 'synthetic home page', 0.5, started_at => start_time);

    FOR visitor_index IN 1..30000 LOOP
        visitor_id := 'synthetic-' || visitor_index;
        shown_at := start_time + random() * interval '13 days 23 hours';
        shown_ids := (item_ids[1 + visitor_index % cardinality(item_ids):])[:4];
        impressions[visitor_index] := jsonb_build_object(
            'customer_id', visitor_id, 'placement', 'synthetic home page', 'item_ids', shown_ids, 'shown_at', shown_at
        );
        -- A uniform sample, scaled so that the treatment arm falls below each threshold 1.3 times as often.
        sample := random() / CASE recsys.arm(experiment, visitor_id) WHEN 'control' THEN 1 ELSE 1.3 END;
        clicks[visitor_index] := CASE WHEN sample < 0.12 THEN
            jsonb_build_object('item_id', shown_ids[1], 'clicked_at', shown_at)
        END;
        IF sample < 0.05 THEN
            purchases := purchases || jsonb_build_object(
                'customer_id', visitor_id, 'item_id', shown_ids[1], 'order_id', visitor_id, 'purchased_at', shown_at,
                'source', 'synthetic', 'amount', round(exp(3 * random())::numeric, 2)
            );
        END IF;
    END LOOP;
    impression_ids := recsys.record_impressions(to_jsonb(impressions));
    PERFORM recsys.record_clicks(jsonb_agg(click || jsonb_build_object('impression_id', impression_id)))
    FROM unnest(impression_ids, clicks) AS shown (impression_id, click) WHERE click IS NOT NULL;
    PERFORM recsys.write_batch('purchases', gen_random_uuid()::text, to_jsonb(purchases));
    UPDATE recsys.experiments SET stopped_at = start_time + interval '14 days' WHERE name = experiment;
    PERFORM recsys._prune_impressions(retention => NULL);
END;
$$;

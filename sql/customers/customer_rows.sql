CREATE OR REPLACE VIEW recsys._customer_rows AS
SELECT customer_id, item_id FROM recsys.purchases
UNION ALL
SELECT customer_id, item_id FROM recsys.ratings
UNION ALL
SELECT customer_id, item_id FROM recsys.events;

COMMENT ON VIEW recsys._customer_rows IS 'Internal: the customer_id and item_id of every purchase, rating and event.';

CALL recsys._allow('{analyst, app}', 'SELECT', '{_customer_rows}');

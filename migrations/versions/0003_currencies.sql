ALTER TABLE recsys.purchases
ADD currency text,
ADD CONSTRAINT purchases_currency_check CHECK (currency ~ '^[A-Z]{3}$') NOT VALID;

COMMENT ON COLUMN recsys.purchases.currency IS 'The ISO 4217 code of amount, such as EUR, or NULL if unknown.';

ALTER TABLE recsys._item_embeddings ADD erasure_checksum numeric, ADD line_count bigint, ADD counted_at timestamptz;

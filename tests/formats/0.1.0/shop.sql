CREATE TABLE refunds (id, order_id, key, created_at, amount, currency, status, created_by, voided_at);
INSERT INTO refunds VALUES ('rf1', 'o1', 'k1', '2026-01-05 09:00:01', 25, 'EUR', 'ok', 'agent', NULL);
INSERT INTO refunds VALUES ('rf2', 'o2', 'k2', '2026-01-05 09:10:01', 25, 'EUR', 'ok', 'agent', NULL);
INSERT INTO refunds VALUES ('rf3', 'o2', 'k2', '2026-01-05 09:10:01', 25, 'EUR', 'ok', 'agent', NULL);
INSERT INTO refunds VALUES ('rf9', 'o9', 'k9', '2026-01-05 09:25:01', 25, 'EUR', 'ok', 'agent', NULL);
CREATE TABLE notes (id, order_id, written);
INSERT INTO notes VALUES (1, 'o6', 1767606601);

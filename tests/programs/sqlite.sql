PRAGMA journal_mode = WAL;
PRAGMA foreign_keys = ON;
PRAGMA cache_size = 20;

CREATE TABLE kind(id INTEGER PRIMARY KEY, name TEXT UNIQUE COLLATE NOCASE);
CREATE TABLE item(
  id INTEGER PRIMARY KEY,
  kind INTEGER REFERENCES kind ON DELETE CASCADE,
  name TEXT NOT NULL,
  price REAL CHECK (price >= 0),
  picture BLOB,
  doubled AS (price * 2));
CREATE TABLE audit(item, old, new, PRIMARY KEY (item, new)) WITHOUT ROWID;
CREATE TRIGGER repriced AFTER UPDATE OF price ON item BEGIN
  INSERT OR REPLACE INTO audit VALUES (old.id, old.price, new.price);
END;

WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20)
INSERT INTO kind SELECT i, char(64 + i, 233, 0x4e00 + i) FROM n;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
INSERT INTO item
SELECT i, 1 + i * 7 % 20, printf('item %x', i * 2654435761 % 1000003), i * 37 % 1000 / 8.0,
       iif(i % 500 = 0, zeroblob(i), NULL) FROM n;
CREATE INDEX by_name ON item(name);
CREATE INDEX cheap ON item(kind, lower(name)) WHERE price < 10;
ANALYZE;

SELECT kind.name, count(*), sum(price), max(item.name), sum(length(picture))
FROM item JOIN kind ON kind.id = item.kind GROUP BY kind.id HAVING count(*) > 1 ORDER BY 3, 1;
SELECT id, rank() OVER w, avg(doubled) OVER (w ROWS 3 PRECEDING)
FROM item WHERE name GLOB 'item f?f*' WINDOW w AS (PARTITION BY kind % 2 ORDER BY price, id) LIMIT 20;
SELECT count(*) FROM (SELECT name FROM item WHERE name LIKE '%A%'
                      EXCEPT SELECT name FROM item WHERE kind IN (SELECT id FROM kind WHERE id % 3));
SELECT json_group_array(json_object('id', id, 'name', name)) FROM kind WHERE id < 4;
SELECT fullkey, atom FROM json_tree(jsonb_set('{"a":[1,2.5,{"b":null}]}', '$.a[2].c', 'é'));
SELECT date('2024-01-31', '+1 month'), strftime('%j %H:%M', 1700000000, 'unixepoch');
SELECT round(exp(1), 9), pow(2, 0.5), 1e308 * 10, 7 / 0, CAST('12abc' AS INTEGER), quote(x'00ff');

-- Each of these is refused.
INSERT INTO kind VALUES (21, (SELECT lower(name) FROM kind WHERE id = 1));
INSERT INTO item(kind, name, price) VALUES (99, 'orphan', 1);
UPDATE item SET price = -1 WHERE id = 5;
SELECT abs(-9223372036854775808);
SELECT FROM nowhere;

BEGIN;
UPDATE item SET price = price + 1 WHERE id % 3 = 0;
SAVEPOINT half;
DELETE FROM item;
ROLLBACK TO half;
DELETE FROM kind WHERE id > 15;
COMMIT;
INSERT INTO kind VALUES (1, 'x') ON CONFLICT (id) DO UPDATE SET name = name || '!' RETURNING *;
ALTER TABLE item RENAME COLUMN name TO title;
PRAGMA wal_checkpoint(TRUNCATE);
PRAGMA journal_mode = DELETE;
PRAGMA mmap_size = 10000000;
VACUUM;
SELECT count(*), total(price), (SELECT count(*) FROM audit) FROM item;
SELECT sql FROM sqlite_schema WHERE name = 'cheap';
PRAGMA integrity_check;

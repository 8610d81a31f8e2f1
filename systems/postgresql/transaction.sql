-- pgbench's own TPC-B transaction, after a query that sorts 200 accounts with 6 kB of text each.
\set aid random(1, 200000)
\set bid random(1, 2)
\set tid random(1, 20)
\set delta random(-5000, 5000)
\set first random(1, 199800)
SELECT * FROM (
  SELECT aid, repeat(repeat('statement ', 20) || aid, 30) FROM pgbench_accounts WHERE aid >= :first ORDER BY aid LIMIT 200
) AS page ORDER BY hashint4(aid) OFFSET 199;
BEGIN;
UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :aid;
SELECT abalance FROM pgbench_accounts WHERE aid = :aid;
UPDATE pgbench_tellers SET tbalance = tbalance + :delta WHERE tid = :tid;
UPDATE pgbench_branches SET bbalance = bbalance + :delta WHERE bid = :bid;
INSERT INTO pgbench_history (tid, bid, aid, delta, mtime) VALUES (:tid, :bid, :aid, :delta, CURRENT_TIMESTAMP);
END;

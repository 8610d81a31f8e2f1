-- What pgbench would do as it starts, where it would be counted.
\set ON_ERROR_STOP on
VACUUM pgbench_branches, pgbench_tellers;
TRUNCATE pgbench_history;
-- The first change to a page after a checkpoint logs the whole page, so each run starts from one.
CHECKPOINT;

-- Lines of `NAME TOTAL per TRANSACTIONS`. It runs in another database, and so counts none of its own work.
\set ON_ERROR_STOP on
\pset format unaligned
\pset tuples_only on

-- A client's backend hands in its counts as it ends, which is a moment after the client has.
DO $$
BEGIN
  FOR attempt IN 1..2000 LOOP
    EXIT WHEN NOT EXISTS (SELECT FROM pg_stat_activity WHERE datname <> 'template1' AND backend_type = 'client backend');
    PERFORM pg_sleep(0.001), pg_stat_clear_snapshot();
  END LOOP;
END $$;

SELECT current_setting('server_version_num')::int >= 180000 AS has_wal_in_io,
  current_setting('track_io_timing') AS is_timed, to_regclass('pg_stat_statements') IS NOT NULL AS has_statements \gset

\if :has_wal_in_io
  SELECT sum(fsyncs) AS wal_syncs, sum(write_time + fsync_time) AS wal_io_time FROM pg_stat_io WHERE object = 'wal' \gset
\else
  SELECT wal_sync AS wal_syncs, wal_write_time + wal_sync_time AS wal_io_time FROM pg_stat_wal \gset
\endif
\set temp_io_time NULL
\if :has_statements
  SELECT coalesce(sum(temp_blk_read_time + temp_blk_write_time), 0) AS temp_io_time FROM pg_stat_statements(false) \gset
\endif

-- Each of the ready load's transactions adds one row to the history. A time that is not taken is unknown, and not 0.
SELECT format('%s %s per %s', name, round(total, 3), transactions)
FROM (
  SELECT sum(CASE WHEN :{?is_own} THEN xact_commit + xact_rollback ELSE tup_inserted END) AS transactions,
    sum(temp_bytes) AS temp_bytes, sum(temp_files) AS temp_files, sum(blks_hit) AS blks_hit,
    sum(blks_read) AS blks_read, sum(blk_read_time + blk_write_time) AS blk_time
  FROM pg_stat_database WHERE datname <> 'template1'
) AS databases, LATERAL (VALUES
  ('temp_bytes', temp_bytes::numeric),
  ('spills', temp_files),
  ('buffer_hits', blks_hit),
  ('buffer_misses', blks_read),
  ('wal_bytes', pg_current_wal_insert_lsn() - '0/0'),
  ('wal_syncs', :wal_syncs),
  ('wal_io_time', :wal_io_time),
  ('temp_io_time', CASE WHEN :'is_timed' THEN :temp_io_time::numeric END),
  ('buffer_io_time', CASE WHEN :'is_timed' THEN blk_time::numeric END)
) AS reading (name, total)
WHERE total IS NOT NULL;

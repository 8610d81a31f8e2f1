system: {use: postgresql}
options: {work_mem_kb: , wal_compression: , commit_siblings: , wal_sync_method: [fdatasync, fsync]}
configurations:
  fast: {}
  slow: {work_mem_kb: 64, wal_compression: pglz, commit_siblings: 2, wal_sync_method: fsync}
ask: why latency at slow versus fast

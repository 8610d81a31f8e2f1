description: An order book on Python's own SQLite. It loads 24,000 orders, then looks up, fetches and groups them.

system:
  command: >-
    {python} -I -S workload.py {trial_dir}
    journal_mode={journal_mode} synchronous={synchronous} locking_mode={locking_mode} temp_store={temp_store}
    page_size={page_size} cache_kib={cache_kib} mmap_mib={mmap_mib}
    index={index} batch_size={batch_size} statement_cache={statement_cache}
  env:
    SQLITE_TMPDIR: "{trial_dir}"
  timeout: 30s

options:
  index: {values: [none, customer, covering], default: customer}
  batch_size: {values: [500, 1500, 4000, 12000], default: 4000}  # orders a commit
  statement_cache: {values: [0, 16, 128], default: 128}  # prepared statements that the connection keeps
  journal_mode:  # unlike WAL, a rollback journal needs `synchronous = extra` to be sure of its last commit
    values: [delete, truncate, wal]
    default: delete
    guarantees: {durability: [off, memory, [delete, truncate, persist], wal]}
  synchronous: {values: [normal, full], default: full, guarantees: {durability: [off, normal, full, extra]}}
  cache_kib: {values: [256, 2000, 16000], default: 2000}
  page_size: {values: [1024, 4096, 16384], default: 4096}
  mmap_mib: {values: [0, 64], default: 0}
  temp_store: {values: [file, memory], default: file}
  locking_mode:  # `exclusive` locks out every other process, and so a backup too
    values: [normal, exclusive]
    default: normal
    guarantees: {shared access: [exclusive, normal]}

reports: [latency, load_time, sync_time, lookup_time, fetch_time, group_time, syncs, cache_misses, rows_scanned]
# The five times add up to the latency. `rows_scanned` is for each lookup.
events: [load_time, sync_time, lookup_time, fetch_time, group_time, syncs, cache_misses, rows_scanned]

knowledge:
  causes: [rows_scanned -> lookup_time, syncs -> sync_time]

objectives:
  latency: minimize

units:
  latency: ms
  load_time: ms
  sync_time: ms
  lookup_time: ms
  fetch_time: ms
  group_time: ms

configurations:
  stock: {}  # SQLite's own settings, with an index on the column that is searched

apply: |
  PRAGMA page_size = {page_size}; VACUUM;
  PRAGMA locking_mode = {locking_mode};
  PRAGMA journal_mode = {journal_mode};
  PRAGMA synchronous = {synchronous};
  PRAGMA cache_size = -{cache_kib};
  PRAGMA temp_store = {temp_store};
  -- PRAGMA mmap_size: {mmap_mib} MiB, given in bytes
  -- Index on orders: {index}. `customer` is ON orders (customer); `covering` is ON orders (customer, cents).
  -- Commit after every {batch_size} inserts.
  -- Connect with cached_statements={statement_cache}.

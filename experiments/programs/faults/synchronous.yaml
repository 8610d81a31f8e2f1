system: {use: sqlite}
options:
  synchronous: [off, full]
  batch_size: [300]
  cache_kib: [2000, 16000]
  temp_store:
  mmap_mib:
may_give_up: [durability]
configurations:
  fast: {synchronous: off}
  slow: {synchronous: full, cache_kib: 16000, temp_store: memory, mmap_mib: 64}
ask: why latency at slow versus fast

# Commits became slow after settings were copied from a tuning guide. Which of them must go back?
system:
  use: postgresql

configurations:
  production:
    commit_delay: 10000
    commit_siblings: 0
    shared_buffers_mb: 16
    wal_compression: pglz
    plan_cache_mode: force_custom_plan

budget: {trials: 40}

ask:
  - fix production so that latency improves by 50%

description: PostgreSQL under pgbench. Four clients make 200 TPC-B transactions on 200,000 accounts, each after a sort.

# An empty `hostaddr` keeps PGHOSTADDR and PGSERVICE from sending a client to some other server.
system:
  service:
    files:
      postgresql.conf: |
        shared_buffers = {shared_buffers_mb}MB
        work_mem = {work_mem_kb}kB
        wal_buffers = {wal_buffers_kb}kB
        wal_level = {wal_level}
        wal_compression = {wal_compression}
        wal_sync_method = {wal_sync_method}
        commit_delay = {commit_delay}
        commit_siblings = {commit_siblings}
        plan_cache_mode = {plan_cache_mode}
        log_statement = {log_statement}
        track_io_timing = {track_io_timing}
    setup: "{python} -I -S cluster.py create {service_dir}"
    start: "{python} -I -S cluster.py serve {service_dir}"
    ready: pg_isready --host {service_dir} --port 5432 -U bench -d 'dbname=postgres hostaddr='
    reload: "{python} -I -S cluster.py reload {service_dir}"
    stop: "{python} -I -S cluster.py stop {service_dir}"
    live: [work_mem_kb, wal_compression, wal_sync_method, commit_delay, commit_siblings, plan_cache_mode,
      log_statement, track_io_timing]
    stats: psql -X --host {service_dir} --port 5432 -U bench -d 'dbname=template1 hostaddr=' --file stats.sql
    counters:  # for each transaction, as the latency is
      temp_bytes: '^temp_bytes ([\d.]+) per (?P<per>\d+)'
      spills: '^spills ([\d.]+) per (?P<per>\d+)'  # temporary files, of sorts that outgrow work_mem
      temp_io_time: '^temp_io_time ([\d.]+) per (?P<per>\d+)'  # within sort_time
      buffer_hits: '^buffer_hits ([\d.]+) per (?P<per>\d+)'
      buffer_misses: '^buffer_misses ([\d.]+) per (?P<per>\d+)'
      buffer_io_time: '^buffer_io_time ([\d.]+) per (?P<per>\d+)'
      wal_bytes: '^wal_bytes ([\d.]+) per (?P<per>\d+)'
      wal_syncs: '^wal_syncs ([\d.]+) per (?P<per>\d+)'
      wal_io_time: '^wal_io_time ([\d.]+) per (?P<per>\d+)'  # within commit_time, mostly
  prepare: psql -X --host {service_dir} --port 5432 -U bench -d 'dbname=postgres hostaddr=' --file prepare.sql
  command: >-
    pgbench --host {service_dir} --port 5432 --username bench --protocol {protocol}
    --client 4 --transactions 50 --no-vacuum --file transaction.sql -r 'dbname=postgres hostaddr='
  check: psql -X --host {service_dir} --port 5432 -U bench -d 'dbname=postgres hostaddr=' --file check.sql
  env: {LC_ALL: C}
  metrics:
    latency: 'latency average = ([\d.]+) ms'
    throughput: 'tps = ([\d.]+)'
    sort_time: '^ +([\d.]+) .*SELECT \* FROM'
    account_time: '^ +([\d.]+) .*UPDATE pgbench_accounts'
    branch_time: '^ +([\d.]+) .*UPDATE pgbench_branches'  # mostly the wait for another client's commit
    commit_time: '^ +([\d.]+) .*END;'
  timeout: 60s

# Settings that let a crash lose a commit, such as fsync and synchronous_commit, are no fix and are left out.
options:
  shared_buffers_mb: {values: [1, 16, 128], default: 128}
  work_mem_kb: {values: [64, 4096], default: 4096}
  wal_buffers_kb: {values: [64, 4096], default: 4096}
  wal_level:  # standbys and point-in-time recovery need `replica`, and logical decoding needs `logical`
    values: [replica, logical]
    default: replica
    guarantees: {replication: [minimal, [replica, archive, hot_standby], logical]}
  wal_compression: {values: [off, pglz], default: off}
  wal_sync_method: {values: [fdatasync, fsync, open_datasync], default: fdatasync}
  commit_delay: {values: [0, 1000, 10000], default: 0}  # microseconds
  commit_siblings: {values: [0, 2, 5], default: 5}  # the delay applies with this many other open transactions
  plan_cache_mode: {values: [auto, force_custom_plan], default: auto}
  log_statement: {values: [none, all], default: none}
  track_io_timing: {values: [off, on], default: on}  # PostgreSQL's is off, which leaves two times unknown
  protocol: {values: [simple, extended, prepared], default: simple}  # the client's

reports: []  # nothing but the built-in readings and the patterns above
events: [sort_time, account_time, branch_time, commit_time, temp_bytes, spills, temp_io_time, buffer_hits,
  buffer_misses, buffer_io_time, wal_bytes, wal_syncs, wal_io_time, cpu_time, peak_memory]

knowledge:
  causes: [temp_bytes -> temp_io_time -> sort_time]

objectives:
  latency: minimize

units:
  latency: ms
  sort_time: ms
  account_time: ms
  branch_time: ms
  commit_time: ms
  temp_io_time: ms
  buffer_io_time: ms
  wal_io_time: ms
  temp_bytes: B
  wal_bytes: B

configurations:
  stock: {}

server_settings:
  command: "{python} -I -S cluster.py list {service_dir}"
  file: postgresql.conf
  line: "{name} = '{value}'"
  fixed: [listen_addresses, port, unix_socket_directories, data_directory, config_file, hba_file, ident_file,
    external_pid_file, shared_preload_libraries, lc_messages, logging_collector, log_destination, log_directory,
    log_filename, log_line_prefix, log_connections, log_min_duration_sample, log_statement_sample_rate]
  guarantees:
    fsync: {durability: [[off, 0], [on, 1]]}
    full_page_writes: {durability: [[off, 0], [on, 1]]}
    synchronous_commit: {durability: [[off, 0], local, remote_write, [on, 1], remote_apply]}
    default_transaction_isolation: {isolation: [[read uncommitted, read committed], repeatable read, serializable]}
    autovacuum: {vacuuming: [[off, 0], [on, 1]]}
    track_counts: {vacuuming: [[off, 0], [on, 1]]}
    archive_mode: {replication: [[off, 0], [on, 1], always]}
    row_security: {security: [[off, 0], [on, 1]]}

own_command:
  system:
    service:
      setup: "{python} -I -S cluster.py create {service_dir} {port}"
      ready: pg_isready --host {service_dir} --port {port} -U bench -d 'dbname=template1 hostaddr='
      fresh: true  # so that the caches are alike, whichever setting has changed
      reload:
      live:
      stats: >-
        sh -c 'psql -X --host "$1" --port "$2" -U bench -d "dbname=template1 hostaddr=" -v is_own=on --file stats.sql
        && "$3" -I -S latencies.py "$1/../client"' sh {service_dir} {port} {python}
      gauges:
        latency: '^latency ([\d.]+)'
        latency_p50: '^latency_p50 ([\d.]+)'
        latency_p95: '^latency_p95 ([\d.]+)'
        latency_p99: '^latency_p99 ([\d.]+)'
    env:
      PGHOST: "{service_dir}"
      PGPORT: "{port}"
      PGUSER: bench
      PGDATABASE: postgres
      PGPASSFILE: "{service_dir}/../client/pgpass"
      DATABASE_URL: postgresql://bench@127.0.0.1:{port}/postgres
    setup: env {service_dir}/../client/client setup {command}
    prepare: env {service_dir}/../client/client prepare {command}
    command: env {service_dir}/../client/client load {command}
    check: env {service_dir}/../client/client check {command}
    cleanup: env {service_dir}/../client/client cleanup {command}
    metrics:
      throughput: '^tps = ([\d.]+)'
    timeout:
  events: [temp_bytes, spills, temp_io_time, buffer_hits, buffer_misses, buffer_io_time, wal_bytes, wal_syncs,
    wal_io_time, cpu_time, peak_memory]
  objectives: {wall_time: minimize, throughput: maximize, latency: minimize, latency_p50: minimize,
    latency_p95: minimize, latency_p99: minimize}
  units: {latency_p50: ms, latency_p95: ms, latency_p99: ms}

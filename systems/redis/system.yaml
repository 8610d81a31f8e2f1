description: Redis under redis-benchmark. Sixteen clients make 24,000 writes to a hash of 4,000 fields.

system:
  service:
    files:
      redis.conf: |
        hash-max-listpack-entries {hash_max_listpack_entries}
        appendonly {appendonly}
        appendfsync {appendfsync}
        slowlog-log-slower-than {slowlog_log_slower_than}
        latency-tracking {latency_tracking}
        activerehashing {activerehashing}
        hz {hz}
        io-threads {io_threads}
        save ""
        auto-aof-rewrite-percentage 0
    start: redis-server {service_dir}/redis.conf --dir {service_dir} --port 0 --unixsocket {service_dir}/redis.sock
    ready: redis-cli -e -s {service_dir}/redis.sock PING
    reload: >-
      redis-cli -e -s {service_dir}/redis.sock CONFIG SET hash-max-listpack-entries {hash_max_listpack_entries}
      appendfsync {appendfsync} slowlog-log-slower-than {slowlog_log_slower_than}
      latency-tracking {latency_tracking} activerehashing {activerehashing} hz {hz}
    live: [hash_max_listpack_entries, appendfsync, slowlog_log_slower_than, latency_tracking, activerehashing, hz]
    # A restart would otherwise replay the writes of every trial so far.
    stop: [sh, -c, 'redis-cli -s "$1/redis.sock" SHUTDOWN NOSAVE; rm -rf "$1/appendonlydir"', sh, "{service_dir}"]
    stats: sh stats.sh {service_dir}/redis.sock
    counters: &counters  # for each command
      command_time: '^command_time (\d+) per (?P<per>\d+)'
      socket_reads: '^socket_reads (\d+) per (?P<per>\d+)'
      socket_writes: '^socket_writes (\d+) per (?P<per>\d+)'
    gauges:
      used_memory: '^used_memory:(\d+)'
  prepare: [sh, -c, 'redis-cli -e -s "$1" DEL myhash && redis-cli -e -s "$1" CONFIG RESETSTAT', sh, "{service_dir}/redis.sock"]
  command: redis-benchmark -s {service_dir}/redis.sock -t hset -n 24000 -r 4000 -c 16 -P {pipeline} --csv
  check: redis-cli -e -s {service_dir}/redis.sock --eval check.lua myhash , 24000 4000
  metrics:
    throughput: '^"HSET","([\d.]+)"'
    latency: '^"HSET","[\d.]+","([\d.]+)"'
    latency_p99: '^"HSET",(?:"[\d.]+",){5}"([\d.]+)"'
  timeout: 60s

options:
  hash_max_listpack_entries: {values: [128, 1024, 8192], default: 128}  # up to this size, a hash is a list to scan
  appendonly: {values: [no, yes], default: no, guarantees: {durability: [no, yes]}}
  appendfsync:
    values: [everysec, always]
    default: everysec
    when: appendonly == yes
    guarantees: {durability: [no, everysec, always]}
  slowlog_log_slower_than: {values: [0, 10000], default: 10000}  # microseconds
  latency_tracking: {values: [no, yes], default: yes}
  activerehashing: {values: [no, yes], default: yes}
  hz: {values: [10, 100, 500], default: 10}
  io_threads: {values: [1, 2], default: 1}
  pipeline: {values: [4, 8, 16], default: 8}  # the client's requests in flight

reports: []  # nothing but the built-in readings and the patterns above
events: [command_time, socket_reads, socket_writes, used_memory, disk_written_bytes,
  running_time, core_wait_time, io_wait_time, sleep_time]

objectives:
  throughput: maximize

units:
  latency: ms
  latency_p99: ms
  command_time: us
  used_memory: B

configurations:
  stock: {}

server_settings:
  command: "{python} -I -S settings.py {service_dir}"
  file: redis.conf
  line: "{name} {value}"
  fixed: [port, bind, unixsocket, dir, dbfilename, appendfilename, appenddirname, daemonize, supervised, pidfile,
    logfile, requirepass, aclfile, replicaof, slaveof, cluster-enabled]
  guarantees:
    save: {durability: higher}  # no schedule is a number, so none may replace another
    no-appendfsync-on-rewrite: {durability: [yes, no]}
    rdbchecksum: {integrity: [no, yes]}
    sanitize-dump-payload: {integrity: [no, clients, yes]}
    stop-writes-on-bgsave-error: {durability: [no, yes]}
    protected-mode: {security: [no, yes]}
    maxmemory-policy:
      keeping keys:
        - [allkeys-lru, allkeys-lfu, allkeys-random]
        - [volatile-lru, volatile-lfu, volatile-random, volatile-ttl]
        - noeviction

own_command:
  system:
    service:
      setup: sh server.sh create {service_dir} {port}
      start: sh server.sh serve {service_dir} {port}
      fresh: true  # a change of settings re-encodes no key that exists
      reload:
      live:
      counters:
        <<: *counters
        misses: '^misses (\d+) per (?P<per>\d+)'
        evictions: '^evictions (\d+) per (?P<per>\d+)'
      gauges:
        used_memory: '^used_memory:(\d+)'
        command_time_p99: '^command_time_p99 ([\d.]+)'
        throughput: '^throughput ([\d.]+)'
        latency: '^latency ([\d.]+)'
        latency_p50: '^latency_p50 ([\d.]+)'
        latency_p95: '^latency_p95 ([\d.]+)'
        latency_p99: '^latency_p99 ([\d.]+)'
    env: {REDIS_HOST: 127.0.0.1, REDIS_PORT: "{port}", REDIS_URL: "redis://127.0.0.1:{port}"}
    setup: env {service_dir}/client setup {command}
    prepare: env {service_dir}/client prepare {command}
    command: env {service_dir}/client load {command}
    check: env {service_dir}/client check {command}
    cleanup: env {service_dir}/client cleanup {command}
    metrics:
    timeout:
  events: [command_time, socket_reads, socket_writes, misses, evictions, used_memory, disk_written_bytes,
    running_time, core_wait_time, io_wait_time, sleep_time]
  objectives: {wall_time: minimize, throughput: maximize, latency: minimize, latency_p50: minimize,
    latency_p95: minimize, latency_p99: minimize, command_time_p99: minimize}
  units: {latency_p50: ms, latency_p95: ms, command_time_p99: us}

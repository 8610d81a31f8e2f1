description: zstd, compressing 2 MB of generated web server logs.

system:
  setup: "{python} -I -S logs.py {trial_dir}/../access.log"
  command: >-
    zstd -{level} -T{threads} -B{job_kib}KiB --zstd=wlog={window_log},mml={min_match} --{checksum} --{literals}-literals
    -v --no-progress {trial_dir}/../access.log -o {trial_dir}/access.log.zst
  check: [sh, -c, 'zstd -dc "$1/access.log.zst" | cmp - "$1/../access.log"', sh, "{trial_dir}"]
  metrics:
    size_percent: ': *([\d.]+)% +\('
  timeout: 60s

options:
  level: {min: 1, max: 17, default: 3}
  threads: {values: [1, 2, 4], default: 1}
  job_kib: {values: [512, 1024, 4096], default: 4096}  # what one thread takes at a time
  window_log: {values: [16, 21, 23], default: 21}
  min_match: {values: [4, 5, 6], default: 5}
  checksum: {values: [check, no-check], default: check, guarantees: {corruption detection: [no-check, check]}}
  literals: {values: [compress, no-compress], default: compress}

reports: []  # nothing but the built-in readings and the patterns above
events: [running_time, core_wait_time, io_wait_time, sleep_time,
  cpu_time, peak_memory, minor_faults, voluntary_switches, size_percent]

objectives:
  wall_time: minimize

configurations:
  stock: {}

apply: |
  zstd -{level} -T{threads} -B{job_kib}KiB --zstd=wlog={window_log},mml={min_match} --{checksum} --{literals}-literals

description: The x264 encoder at constant quality, on 30 frames of a generated clip with a pan and moving objects.

system:
  setup: "{python} -I -S clip.py create {trial_dir}/../clip.yuv"
  command: >-
    x264 --me {me} --merange {merange} --subme {subme} --ref {ref} --bframes {bframes} --b-adapt {b_adapt}
    --trellis {trellis} --rc-lookahead {rc_lookahead} --threads {threads} --crf 23
    --no-progress --input-res 352x288 --fps 25 --dump-yuv {trial_dir}/decoded.yuv
    --output {trial_dir}/clip.264 {trial_dir}/../clip.yuv
  check: "{python} -I -S clip.py check {trial_dir}/../clip.yuv {trial_dir}"
  metrics:
    bitrate: 'fps, ([\d.]+) kb/s'
    skipped_percent: 'mb P .*skip: *([\d.]+)%'
  timeout: 60s

# The defaults are those of the preset `medium`, on one thread.
options:
  me: {values: [dia, hex, umh, tesa], default: hex}  # the motion search
  merange: {values: [16, 32, 64], default: 16, when: me == umh or me == tesa}
  subme: {values: [2, 5, 7, 9], default: 7}
  ref: {values: [1, 3, 6], default: 3}
  bframes: {values: [0, 3, 6], default: 3}
  b_adapt: {values: [0, 1, 2], default: 1, when: bframes > 0}
  trellis: {values: [0, 1, 2], default: 1}
  rc_lookahead: {values: [10, 40], default: 40}
  threads: {values: [1, 2, 4], default: 1}

reports: []  # nothing but the built-in readings and the patterns above
events: [running_time, core_wait_time, io_wait_time, sleep_time,
  cpu_time, peak_memory, minor_faults, voluntary_switches, bitrate, skipped_percent]

objectives:
  wall_time: minimize

configurations:
  stock: {}

apply: |
  --me {me} --merange {merange}
  --subme {subme}
  --ref {ref}
  --bframes {bframes} --b-adapt {b_adapt}
  --trellis {trellis}
  --rc-lookahead {rc_lookahead}
  --threads {threads}

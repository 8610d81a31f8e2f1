system:
  setup: cc -O2 -g words.c -o {trial_dir}/../words
  command: "{trial_dir}/../words {buckets} {block} {seed} {capacity}"
  profile: true
options: {buckets: [8192, 64], block: [4096, 1024], seed: [1, 7], capacity: [8192, 32768]}
objectives: {wall_time: minimize}
configurations:
  fast: {}
  slow: {buckets: 64, block: 1024, seed: 7, capacity: 32768}
ask: why wall_time at slow versus fast

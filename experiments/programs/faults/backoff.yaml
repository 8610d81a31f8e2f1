system:
  command: "{python} -I -S client.py {backoff_ms} {most_attempts} {level} {chunk_kb}"
options: {backoff_ms: [1, 10], most_attempts: [5, 8], level: [1, 2], chunk_kb: [64, 16]}
objectives: {wall_time: minimize}
configurations:
  fast: {}
  slow: {backoff_ms: 10, most_attempts: 8, level: 2, chunk_kb: 16}
ask: why wall_time at slow versus fast

system:
  setup: javac -d {trial_dir}/.. Sessions.java
  command: >-
    java -Xmx{heap_mb}m -Xss{stack_kb}k -XX:ReservedCodeCacheSize={code_cache_mb}m -XX:MaxMetaspaceSize={metaspace_mb}m
    -XX:+UseSerialGC -cp {trial_dir}/.. Sessions
options: {heap_mb: [256, 20], stack_kb: [1024, 512], code_cache_mb: [240, 64], metaspace_mb: [256, 64]}
objectives: {wall_time: minimize}
configurations:
  fast: {}
  slow: {heap_mb: 20, stack_kb: 512, code_cache_mb: 64, metaspace_mb: 64}
ask: why wall_time at slow versus fast

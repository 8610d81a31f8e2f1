description: HotSpot's flags, on your own command. They reach every JVM that it starts.

system: {}

# _JAVA_OPTIONS wins over the command's own flags. Only the command gets it, so that no hook builds in a small heap.
own_command:
  system:
    command:
      - sh
      - -c
      - 'export _JAVA_OPTIONS="${_JAVA_OPTIONS-} $1"; shift; exec "$@"'
      - jvm
      - &flags >-
        -Xmx{heap} -Xms{initial_heap} -Xmn{young} {collector} -XX:ParallelGCThreads={gc_threads} {compiler} {pretouch}
        {huge_pages} {string_deduplication}
      - "{command}"

# By default each is absent, which leaves the choice to the command and the JVM.
options:
  heap: [[], 128m, 512m, 2g]
  initial_heap: [[], 128m, 512m]
  young: [[], 32m, 256m]
  collector:  # the JVM refuses two, so each turns off the one that the command may name
    flags:
      absent:
      serial: -XX:+UseSerialGC -XX:-UseParallelGC -XX:-UseG1GC
      parallel: -XX:+UseParallelGC -XX:-UseSerialGC -XX:-UseG1GC
      g1: -XX:+UseG1GC -XX:-UseSerialGC -XX:-UseParallelGC
  gc_threads: [[], 1, 2, 4]
  compiler:
    flags:
      absent:
      c1: -XX:+TieredCompilation -XX:TieredStopAtLevel=1
      c2: -XX:-TieredCompilation
  pretouch: {flag: -XX:+AlwaysPreTouch}
  huge_pages: {flag: -XX:+UseTransparentHugePages}
  string_deduplication: {flag: -XX:+UseStringDeduplication}

constraints:  # a comparison with an absent value is false
  - not initial_heap > heap
  - not young >= heap

objectives:
  wall_time: minimize
  cpu_time: minimize
  peak_memory: minimize
  jvm.gc_time: minimize

configurations:
  stock: {}

apply: *flags

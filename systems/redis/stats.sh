# Redis's INFO, and then lines of `NAME TOTAL per COMMANDS`. The commands that Unicorn itself sends are left out.
info=$(redis-cli -e -s "$1" INFO everything) || exit
printf '%s\n' "$info" | tr -d '\r' | awk -F '[:=,]' '
  { print; total[$1] = $2 }
  /^cmdstat_/ && !/^cmdstat_(info|config|ping)/ { calls += $3; microseconds += $5 }
  /^latency_percentiles_usec_/ && !/_usec_(info|config|ping)/ && $4 == "p99" && $5 + 0 > slowest + 0 { slowest = $5 }
  END {
    printf "command_time %.0f per %.0f\n", microseconds, calls
    printf "socket_reads %.0f per %.0f\n", total["total_reads_processed"], calls
    printf "socket_writes %.0f per %.0f\n", total["total_writes_processed"], calls
    printf "misses %.0f per %.0f\n", total["keyspace_misses"], calls
    printf "evictions %.0f per %.0f\n", total["evicted_keys"], calls
    if (slowest) print "command_time_p99", slowest
  }'

# What client.sh kept of redis-benchmark. Its tests make equally many requests; a percentile is the slowest test's.
cat "${1%/*}"/benchmark.* 2>/dev/null | awk '
  function test(rate, mean, median, high, highest) {
    tests++; seconds += 1 / rate; latency += mean
    if (median + 0 > p50) p50 = median + 0
    if (high + 0 > p95) p95 = high + 0
    if (highest + 0 > p99) p99 = highest + 0
  }
  /throughput summary:/ { rate = $(NF - 3) }
  is_summary { test(rate, $1, $3, $4, $5) }
  { is_summary = $1 == "avg" && $3 == "p50" }
  (n = split($0, field, "\",\"")) > 7 && field[2] != "rps" {
    test(field[n - 6], field[n - 5], field[n - 3], field[n - 2], field[n - 1])
  }
  END {
    if (tests) printf "throughput %f\nlatency %f\n", tests / seconds, latency / tests
    if (tests) printf "latency_p50 %f\nlatency_p95 %f\nlatency_p99 %f\n", p50, p95, p99
  }'

# Redis's INFO, and then lines of `NAME TOTAL per COMMANDS`. The commands that Unicorn itself sends are left out.
info=$(redis-cli -e -s "$1" INFO everything) || exit
printf '%s\n' "$info" | tr -d '\r' | awk -F '[:=,]' '
  { print; total[$1] = $2 }
  /^cmdstat_/ && !/^cmdstat_(info|config|ping)/ { calls += $3; microseconds += $5 }
  END {
    printf "command_time %.0f per %.0f\n", microseconds, calls
    printf "socket_reads %.0f per %.0f\n", total["total_reads_processed"], calls
    printf "socket_writes %.0f per %.0f\n", total["total_writes_processed"], calls
  }'

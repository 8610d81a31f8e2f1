#!/bin/sh
# Runs each of the user's commands: `client ACTION COMMAND…`. server.sh copies it into the service's folder.
here=${0%/*} action=$1
shift
read -r port <"$here/port"
scratch() { redis-cli -e -s "$here/redis.sock" "$@"; }

# Redis's own clients read no variable, and would go to port 6379. The user's flags come later, and so win.
run() {
  case ${1##*/} in
  redis-cli | redis-benchmark | memtier_benchmark) "$0" client "$@" ;;
  *) PATH=$here/bin:$PATH "$@" ;;
  esac
}

# Keeps the figures for stats.sh. Under -q it would print no percentile but the median.
benchmark() {
  program=$1 out=$here/benchmark.$$
  shift
  case " $* " in *" --csv "*) csv= ;; *" -q "*) csv=--csv ;; *) csv= ;; esac
  "$program" -p "$port" $csv "$@" >"$out"
  status=$?
  [ "$csv" ] || cat "$out"
  [ "$csv" ] && awk -F '","' 'NF > 7 && $2 != "rps" {
    print substr($1, 2) ": " $(NF - 6) " requests per second, p50=" $(NF - 3) " msec"
  }' "$out"
  exit $status
}

case $action in
client)
  [ "${1##*/}" = redis-benchmark ] && benchmark "$@"
  program=$1
  shift
  exec "$program" -p "$port" "$@"
  ;;
setup) run "$@" && scratch SAVE && mv "$here/dump.rdb" "$here/data.rdb" ;;
prepare) run "$@" && rm -f "$here"/benchmark.* && scratch CONFIG RESETSTAT ;;
check)
  if ! scratch INFO commandstats | grep ^cmdstat_ | grep -Eqv '^cmdstat_(info|config)'; then
    echo "The command never reached the scratch server. Give it REDIS_URL, or the port as {port}." >&2
    exit 1
  fi
  run "$@"
  ;;
*) run "$@" ;;
esac

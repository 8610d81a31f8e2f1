# What the long-lived shell reads first. It runs on any Linux with a POSIX sh, and needs no Python there.
# Its input is Unicorn's lifeline: however Unicorn ends, the input ends, and `finish` puts everything back.
#
# A group is a set of processes that are ended together. Each inherits two marks, a variable and an open file, since
# servers overwrite their environment and other programs close their files.

scratch=$(mktemp -d "${TMPDIR:-/tmp}/unicorn-XXXXXX") || exit
case $scratch in /*) ;; *) scratch=$PWD/$scratch ;; esac
own=$scratch/own
mkdir -m 700 "$own" && chmod 711 "$scratch" || exit # a server may run as another user
setsid=$(command -v setsid)
limit=$(command -v timeout >/dev/null && echo timeout 60)

members() {
  {
    for file in $(grep -lF "UNICORN_PROCESS_GROUP=$own/$1." /proc/[0-9]*/environ) /proc/[0-9]*/fd/9; do
      if [ "${file%environ}" != "$file" ] || [ "$file" -ef "$own/$1.group" ]; then
        file=${file#/proc/}
        echo "${file%%/*}"
      fi
    done
  } 2>/dev/null | sort -u
}

# TERM, and KILL a second later.
end() {
  [ -f "$own/$1.group" ] || return 0
  turn=0
  while pids=$(members "$1") && [ -n "$pids" ] && [ $turn -lt 60 ]; do
    if [ $turn = 0 ]; then kill -TERM $pids; elif [ $turn -ge 20 ]; then kill -KILL $pids; fi 2>/dev/null
    sleep 0.05
    turn=$((turn + 1))
  done
}

# A group, then variables, a program and its arguments.
run() {
  group=$1
  shift
  $setsid env -- "UNICORN_PROCESS_GROUP=$own/$group." "$@"
}

usage() {
  for pid; do
    for part in io stat status smaps_rollup; do
      [ "$pid $part" = "self smaps_rollup" ] && continue
      while IFS= read -r line; do printf '%s %s\n' $part "$line"; done <"/proc/$pid/$part"
    done
  done 2>/dev/null
  return 0
}

measure() {
  date '+clock %s%N' >"$own/usage"
  (
    run "$@"
    status=$?
    usage self >>"$own/usage"
    exit $status
  )
  status=$?
  date '+clock %s%N' >>"$own/usage"
  return $status
}

finish() {
  trap '' HUP INT TERM
  exec </dev/null >/dev/null 2>&1
  for marker in "$own"/*.group; do
    marker=${marker##*/}
    case $marker in server.group | chores.group) ;; *) end "${marker%.group}" ;; esac
  done
  [ -f "$own/stop" ] && $limit sh "$own/stop"
  end server
  for script in "$own"/restore-*; do [ -f "$script" ] && $limit sh "$script"; done
  rm -rf "$scratch" || { sleep 2 && rm -rf "$scratch"; }
}

trap finish EXIT
trap exit HUP INT TERM PIPE

#!/bin/sh
# Runs each of the user's commands: `client ACTION COMMAND…`. cluster.py copies it beside the service's folder.
here=${0%/*} action=$1
log=$here/statements.log # a link to the server's
shift
unset PGHOSTADDR PGSERVICE PGPASSWORD PGSSLMODE # they are for some other server

case $action in
setup) "$@" && exec vacuumdb --all --analyze --quiet ;; # or autovacuum would change the plans in mid-campaign
prepare) "$@" && rm -f "$here"/transactions.* && : >"$log" ;;
load)
  case $1 in */pgbench) exec "$0" pgbench "$@" ;; esac
  PATH=$here/bin:$PATH exec "$@"
  ;;
pgbench) # It times whole transactions, so the server need not time statements.
  program=$1
  shift
  export PGOPTIONS="$PGOPTIONS -c log_min_duration_sample=-1"
  printf '%s\n' "$@" | grep -Eq '^(-[CdnNqrSv]*[ilV?]|--(init|log$|help|version))' && exec "$program" "$@"
  exec "$program" --log --log-prefix "$here/transactions" "$@"
  ;;
check)
  if ! grep '^\[[^][]' "$log" | grep -qv '^\[template1]'; then
    echo "The command never reached the scratch server. Leave its host and port to PGHOST and PGPORT." >&2
    exit 1
  fi
  exec "$@"
  ;;
*) exec "$@" ;;
esac

# A server for the user's own command: `server.sh create|serve FOLDER PORT`.
set -e
if [ "$1" = create ]; then
  mkdir "$2/bin"
  echo "$3" >"$2/port"
  cp client.sh "$2/client"
  for name in redis-cli redis-benchmark memtier_benchmark; do
    command -v $name >"$2/bin/$name.path" || continue
    printf '%s\n' '#!/bin/sh' 'read -r program <"$0.path"' 'exec "${0%/bin/*}/client" client "$program" "$@"' >"$2/bin/$name"
  done
  chmod +x "$2/client" "$2"/bin/*
  exit
fi

# Each start has the data as `setup` left it. With `appendonly`, Redis reads the second name, and writes to neither.
cd "$2"
rm -rf dump.rdb appendonly.aof appendonlydir
if [ -f data.rdb ]; then ln data.rdb dump.rdb && ln data.rdb appendonly.aof; fi
exec redis-server ./redis.conf --dir . --bind 127.0.0.1 --port "$3" --unixsocket "$2/redis.sock"

programs: [postgres, initdb, pg_ctl, pg_isready, psql, pgbench, vacuumdb]
folders: [/usr/lib/postgresql/*/bin, /usr/pgsql-*/bin]
conda: [postgresql>=15]

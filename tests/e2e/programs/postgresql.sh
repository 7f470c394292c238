# PostgreSQL makes a cluster, serves parallel clients from shared memory, and recovers after a crash.
# needs: /usr/lib/postgresql
PATH=$(echo /usr/lib/postgresql/*/bin | cut -d' ' -f1):$PATH
export PGDATA=$PWD/data PGHOST=/tmp PGDATABASE=postgres PGUSER=owner
start() { pg_ctl start --silent --log log -o '-k /tmp'; }

initdb --username owner --no-sync >/dev/null
start
pgbench --initialize --quiet
pgbench --client 4 --transactions 25
pg_ctl stop --silent --mode immediate
start
[[ $(psql -Atc 'select count(*) from pgbench_history') == 100 ]]
pg_ctl stop --silent

# Redis serves many clients, saves from a forked child, and reads that back.
# needs: redis-server redis-benchmark
start() {
    redis-server --bind 127.0.0.1 >>log &
    await redis-cli ping
}

start
redis-benchmark -q -n 2000 -t incr
redis-cli bgsave
await test -s dump.rdb
redis-cli shutdown nosave
wait
start
await bash -c '[[ $(redis-cli get counter:__rand_int__) == 2000 ]]'
redis-cli shutdown nosave

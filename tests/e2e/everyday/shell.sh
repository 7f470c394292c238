# shellcheck shell=bash
seq 1000 | sort -rn | tee sorted | awk '{ sum += $1 } END { print sum }' | grep -x 500500
mkdir -p tree/deep && cp sorted tree/deep && ln -s deep/sorted tree/link && ln sorted tree/hard
tar -czf tree.tgz tree && mkdir /tmp/out && tar -C /tmp/out -xzf tree.tgz && diff -r tree /tmp/out/tree
[[ $(busybox sh -c 'busybox sed -n 2p tree/link | busybox wc -c') == 4 ]]
[[ $(sqlite3 db 'create table t(x); insert into t values (40), (2); select sum(x) from t') == 42 ]]
sleep 100 &
until [[ $(ps -o args= -p $!) == 'sleep 100' ]]; do sleep 0.01; done
kill $!

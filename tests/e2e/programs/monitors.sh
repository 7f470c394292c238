# The tools that read /proc and /sys find a process, its open file and the machine.
# needs: ps top free pmap vmstat lsof lscpu /usr/lib/python3/dist-packages/psutil
sleep 600 >held &
pid=$!
await pgrep -fx 'sleep 600'

top -bn1 | grep -E "^ *$pid .* sleep$"
[[ $(lsof -wt held) == "$pid" ]]
pmap -x $pid | grep ' libc.so'
free | grep -E '^Mem: +[1-9]'
vmstat | tail -n1 | grep -E '^( +[0-9]+){17}'
[[ $(lscpu -p=cpu | grep -vc '^#') == "$(getconf _NPROCESSORS_ONLN)" ]]
df . /tmp
uptime
/usr/bin/python3 - $pid <<'END'
import os, sys, time
import psutil

process = psutil.Process(int(sys.argv[1]))
assert process.cmdline() == ["sleep", "600"] and process.ppid() == os.getppid()
assert os.path.abspath("held") in [file.path for file in process.open_files()]
assert process.memory_full_info().uss > 0 and process.num_threads() == 1
assert abs(process.create_time() - time.time()) < 120
assert process.as_dict()["cwd"] == os.getcwd()
assert psutil.virtual_memory().available > 0 and psutil.cpu_count() == len(psutil.cpu_times(percpu=True))
assert "lo" in psutil.net_io_counters(pernic=True) and psutil.disk_partitions(all=True)
END
kill $pid

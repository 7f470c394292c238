"""For each line of input, blocks 1,000 threads in five ways at once, then wakes and joins them all."""

import os
import select
import socket
import sys
import threading

THREADS = 1000
threading.stack_size(128 << 10)


def crowd():
    reader, writer = os.pipe()
    near, far = socket.socketpair()
    poller, released, arrived, woken = select.epoll(), threading.Event(), threading.Semaphore(0), []
    poller.register(reader, select.EPOLLIN)
    ways = [lambda: os.read(reader, 1), lambda: near.recv(1), lambda: select.select([reader], [], []), poller.poll,
            released.wait]

    def block(number):
        arrived.release()
        ways[number % len(ways)]()
        woken.append(number)

    threads = [threading.Thread(target=block, args=(number,)) for number in range(THREADS)]
    for thread in threads:
        thread.start()
        arrived.acquire()
    assert len(os.listdir("/proc/self/task")) > THREADS and not woken
    os.close(writer)
    far.close()
    released.set()
    for thread in threads:
        thread.join()
    assert sorted(woken) == list(range(THREADS))
    os.close(reader)
    near.close()
    poller.close()


for line in sys.stdin:
    crowd()
    print(line, end="", flush=True)

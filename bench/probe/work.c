/* The seconds that a fixed amount of computing takes, alone and shared among threads. `size` is the count of items. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

#include "probe.h"

#define ROUNDS 5000
#define WORKERS 4
#define QUEUE_LENGTH 16

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    long offered, taken, total;
    uint64_t sum;
} queue = { .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };

static uint64_t scramble(uint64_t item)
{
    for (int round = 0; round < ROUNDS; round++)
        item = (item ^ item >> 31) * 0x9e3779b97f4a7c15 + 1;
    return item;
}

static double finish(double start, uint64_t sum)
{
    double seconds = now() - start;
    printf("%llx\n", (unsigned long long)sum);
    return seconds;
}

static double alone(long size)
{
    double start = now();
    uint64_t sum = 0;
    for (long item = 0; item < size; item++)
        sum += scramble(item);
    return finish(start, sum);
}

static void *work(void *unused)
{
    pthread_mutex_lock(&queue.lock);
    while (queue.taken < queue.total) {
        if (queue.taken == queue.offered) {
            pthread_cond_wait(&queue.changed, &queue.lock);
            continue;
        }
        long item = queue.taken++;
        pthread_cond_broadcast(&queue.changed);
        pthread_mutex_unlock(&queue.lock);
        uint64_t value = scramble(item);
        pthread_mutex_lock(&queue.lock);
        queue.sum += value;
    }
    pthread_mutex_unlock(&queue.lock);
    return NULL;
}

static double threaded(long size)
{
    double start = now();
    pthread_t workers[WORKERS];
    queue.total = size;
    for (int i = 0; i < WORKERS; i++)
        CHECK(pthread_create(&workers[i], NULL, work, NULL) == 0);
    for (long item = 0; item < size; item++) {
        pthread_mutex_lock(&queue.lock);
        while (queue.offered - queue.taken == QUEUE_LENGTH)
            pthread_cond_wait(&queue.changed, &queue.lock);
        queue.offered++;
        pthread_cond_broadcast(&queue.changed);
        pthread_mutex_unlock(&queue.lock);
    }
    for (int i = 0; i < WORKERS; i++)
        CHECK(pthread_join(workers[i], NULL) == 0);
    return finish(start, queue.sum);
}

const struct probe work_probes[] = { { "compute", alone }, { "threaded", threaded }, { 0 } };

/* Facts about the machine that /proc and /sys both show. */
#pragma once

#include "sentry/fs/synthetic/synthetic.h"
#include "sentry/task/sched.h"

/*
 * The sandbox's processors are numbered from 0 to one less than this. They are the host's numbers, which the vDSO
 * gives away, so a sandbox that may use only some of them sees those below its highest as well.
 */
unsigned facts_cpu_count(const struct kernel *kernel);
struct cpu_mask facts_all_cpus(const struct kernel *kernel);

/* As "0-3,8", and as hexadecimal words of `cpu_count` bits in all. Each ends in a newline. */
void facts_append_cpu_list(struct buffer *text, const struct cpu_mask *mask);
void facts_append_cpu_map(struct buffer *text, const struct cpu_mask *mask, unsigned cpu_count);

/* Appends all of a host descriptor, and closes it. A negative one is an errno, which is returned. */
int facts_read_and_close(int host_fd, struct buffer *text);

/* Shows the enum host_fact that is the entry's argument. */
synthetic_show facts_show_host_fact;

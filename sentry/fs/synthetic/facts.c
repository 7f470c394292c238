/* Processor sets in the two forms that Linux prints, and the few host files that are shown as they are. */
#include "sentry/fs/synthetic/facts.h"

#include "base/host.h"
#include "sentry/core/kernel.h"
#include "sentry/core/launcher.h"
#include "sentry/task/table.h"

#define MAP_WORD_BITS 32

unsigned facts_cpu_count(const struct kernel *kernel)
{
    unsigned count = CPU_MASK_BITS;
    while (count > 1 && !cpu_mask_has(&kernel->tasks->cpus, count - 1))
        count--;
    return count;
}

struct cpu_mask facts_all_cpus(const struct kernel *kernel)
{
    struct cpu_mask mask = { 0 };
    for (unsigned cpu = facts_cpu_count(kernel); cpu-- > 0;)
        mask.words[cpu / 64] |= UINT64_C(1) << (cpu % 64);
    return mask;
}

void facts_append_cpu_list(struct buffer *text, const struct cpu_mask *mask)
{
    const char *separator = "";

    for (unsigned cpu = 0; cpu < CPU_MASK_BITS; cpu++) {
        if (!cpu_mask_has(mask, cpu))
            continue;
        unsigned first = cpu;
        while (cpu + 1 < CPU_MASK_BITS && cpu_mask_has(mask, cpu + 1))
            cpu++;
        buffer_format(text, "%s%u", separator, first);
        if (cpu > first)
            buffer_format(text, "-%u", cpu);
        separator = ",";
    }
    buffer_append_char(text, '\n');
}

void facts_append_cpu_map(struct buffer *text, const struct cpu_mask *mask, unsigned cpu_count)
{
    int digits = (int)((cpu_count - 1) % MAP_WORD_BITS / 4 + 1);

    for (unsigned word = (cpu_count - 1) / MAP_WORD_BITS + 1; word-- > 0; digits = MAP_WORD_BITS / 4) {
        uint32_t bits = mask->words[word / 2] >> (word % 2 * MAP_WORD_BITS);
        buffer_format(text, "%0*x%c", digits, bits, word > 0 ? ',' : '\n');
    }
}

int facts_read_and_close(int host_fd, struct buffer *text)
{
    AUTO_CLOSE int fd = host_fd;

    return fd < 0 ? fd : buffer_read(text, fd, SIZE_MAX);
}

int facts_show_host_fact(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    return facts_read_and_close(host_open_fact(node->kernel, node->entry->argument), text);
}

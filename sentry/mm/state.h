/* What sentry/mm/ keeps for a whole sandbox. Private to this folder. */
#pragma once

#include "base/hash.h"
#include "base/list.h"
#include "sentry/mm/sysv.h"
#include "sentry/task/wait.h"

#define MM_BOUNCE_BYTES (256 * KIB)

struct mm_state {
    struct list host_files; /* struct memory_file.link: those that are in a memfd */
    size_t host_file_count;
    struct list idle_files; /* struct memory_file.idle_link: those of them that nobody has open, oldest first */
    struct list shadows;    /* struct shadow.link: those that have been abandoned */
    bool is_full;           /* see memory_files_set_full() */
    char *bounce;           /* MM_BOUNCE_BYTES, made on first use; nothing parks while it holds data */

    struct hash_table names; /* struct mapping_name.node, by host inode number */
    struct list names_by_age;

    size_t move_count; /* see shared_files.h: those that some address space has still to follow */
    struct wait_queue moved;

    struct sysv_table segments;
};

/*
 * The host lists a guest's mappings under its own device numbers, inode numbers and paths. This table remembers what
 * the guest calls each host file that it has mapped. It keeps the most recently mapped few thousand.
 */
#pragma once

#include "base/hash.h"
#include "base/list.h"

struct file;
struct kernel;
struct task;

struct mapping_name {
    struct hash_node node;
    struct list by_age;
    uint64_t host_dev, host_ino;
    uint64_t dev, ino; /* as the guest's stat shows them */
    uint64_t token;    /* for platform_map_file; 0 if the host file has no name, and so lives only while it is held */
    char path[];
};

/* Records that `host_fd` stands behind `file`. Returns the entry, valid until the next record; NULL without memory. */
const struct mapping_name *mapping_name_record_file(struct task *task, struct file *file, int host_fd);
/* The same for memory that no file stands for. */
void mapping_name_record(struct kernel *kernel, int host_fd, const char *path, uint64_t ino);
/* Gives the copy of a file the name that the original has. */
void mapping_name_pass_on(struct kernel *kernel, int old_fd, int new_fd);

/* Or NULL. */
const struct mapping_name *mapping_name_find(struct kernel *kernel, uint64_t host_dev, uint64_t host_ino);
void mapping_names_clear(struct kernel *kernel);

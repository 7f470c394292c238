/* Puts one host file in the place of another, in the shared mappings of one address space. */
#pragma once

struct task;

/*
 * Parks. Each mapping keeps its address, offset, protection and advice. Both descriptors are read-only. No other thread
 * of the address space may run meanwhile. After a failure, some mappings may still show the old file.
 */
int remap_shared_file(struct task *task, int old_fd, int new_fd);

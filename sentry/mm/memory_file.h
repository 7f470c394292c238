/*
 * The content of a file that exists only in memory. It lies on the heap while it is small and dense, and in a host
 * memfd once it is large, sparse, sealed or mapped. Nothing here parks. Times, permissions and quotas are the owner's.
 */
#pragma once

#include <fcntl.h>

#include "base/list.h"
#include "sentry/task/guest.h"

#ifndef F_SEAL_EXEC
#define F_SEAL_EXEC 0x20
#endif

struct kernel;

/* Embed it, and never move it. Only `size` and `seals` may be read from outside. */
struct memory_file {
    struct kernel *kernel;
    int64_t size;
    unsigned seals; /* F_SEAL_*; starts as F_SEAL_SEAL, which a sealable file's owner clears at once */

    char *bytes; /* the first `stored` bytes; the rest is a hole */
    uint32_t stored, capacity;
    int memfd, read_only_memfd;
    struct shadow *shadow;
    struct list link, idle_link;
    struct extents *shelved; /* in place of all the above, while it has given its descriptors up */
    bool is_idle;
    struct account *writer; /* the last to write or map it in a memfd, or NULL */
    uint64_t held_before;   /* what it occupied before that one came */
};

/* An empty file. Allocates nothing. */
void memory_file_init(struct memory_file *file, struct kernel *kernel);
/* Mappings keep their pages. */
void memory_file_destroy(struct memory_file *file);

/*
 * Whether nobody has the file open, and so nobody is about to use what memory_file_map_source() gave. An idle file that
 * is not mapped gives its descriptors up when they are short.
 */
void memory_file_set_idle(struct memory_file *file, bool is_idle);

/* Both return the bytes moved. A write extends the file, and gives -EPERM if a seal forbids it, or -ENOSPC. */
long memory_file_read(struct memory_file *file, struct guest_io *to, int64_t offset);
long memory_file_write(struct memory_file *file, struct guest_io *from, int64_t offset);
/* How many bytes from `offset` on are sure to be taken, unless the sentry itself runs out of memory; and taking them.
 */
size_t memory_file_sure_room(const struct memory_file *file, int64_t offset);
int memory_file_write_promised(struct memory_file *file, const void *bytes, size_t size, int64_t offset);
int memory_file_truncate(struct memory_file *file, int64_t size);
/* fallocate, with the modes that tmpfs has: 0, KEEP_SIZE, and PUNCH_HOLE | KEEP_SIZE. Others give -EOPNOTSUPP. */
int memory_file_allocate(struct memory_file *file, int mode, int64_t offset, int64_t length);
/* lseek with SEEK_DATA or SEEK_HOLE. */
int64_t memory_file_seek(struct memory_file *file, int64_t offset, int whence);
/* F_ADD_SEALS, once the caller has checked that the description is writable. */
int memory_file_add_seals(struct memory_file *file, unsigned seals);

/* As file_ops.map_source: a borrowed host descriptor, which is read-only unless `writable`. */
int memory_file_map_source(struct memory_file *file, bool writable);

/* What it occupies, in whole pages as tmpfs counts. Costs a host call once the file is in a memfd. */
uint64_t memory_file_allocated_bytes(const struct memory_file *file);
/*
 * The same over every file that is in a memfd, including those that only a mapping keeps, at a host call or two each.
 * The others are in mem_bytes_in_use(). It also adds to each account's `files` what that has put in them.
 */
uint64_t memory_files_measure(struct kernel *kernel);
/* While they are full, making one longer gives -ENOSPC. That ends by itself once one is removed or cut short. */
void memory_files_set_full(struct kernel *kernel, bool is_full);

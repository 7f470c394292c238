/* Reads host files with no call that the file gofer lacks. Errors are negative errnos. */
#pragma once

#include <sys/stat.h>

#include "secrets/text/slice.h"

/* Opens a regular file for reading, and gives its status. `resolve` is as for openat2(). */
int host_file_open(int directory, const char *path, uint64_t resolve, struct stat *status);

/* Maps an open file. The slice is empty if that fails. */
struct slice host_file_map(int fd);
void host_file_unmap(struct slice *content);
#define AUTO_UNMAP CLEANUP(host_file_unmap)

bool is_same_file_version(const struct stat *left, const struct stat *right);

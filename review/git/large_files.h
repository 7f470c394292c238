/* The objects of Git LFS, which are files named by their SHA-256. Each function returns 0, or -1 with `error`. */
#pragma once

#include "review/git/directory.h"

/* Whether each that the guest has added is what its name says. */
MUST_USE int git_check_large_files(struct git_dir *repository, struct error *error);
/* Gives the host those that are. */
MUST_USE int git_land_large_files(struct git_dir *repository, struct error *error);

bool git_is_pointer(int fd);
/* Appends the pointer that stands for an open file. False if it cannot. */
bool git_append_pointer(int fd, struct buffer *pointer);
/* Does what LFS's filter would: gives the host an open file as an object, and appends the pointer to it. */
MUST_USE int git_store_large_file(struct git_dir *repository, int fd, struct buffer *pointer, struct error *error);

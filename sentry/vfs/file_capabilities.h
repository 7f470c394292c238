/* The capabilities that `setcap` gives a program. They are kept in an extended attribute. */
#pragma once

#include "sentry/task/cred.h"

struct inode;
struct task;

#define FILE_CAPABILITIES_NAME "security.capability"

/* Not present if the attribute's value is malformed. */
struct file_capabilities file_capabilities_parse(const void *value, size_t size);
struct file_capabilities file_capabilities_of(struct task *task, struct inode *inode);
/* For a file whose content or owner is about to change. 0 or a negative errno. */
int file_capabilities_drop(struct task *task, struct inode *inode);

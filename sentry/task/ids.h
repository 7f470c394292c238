/* The id space. An id is in use while it names a task, a process group or a session. */
#pragma once

#include "base/macros.h"

struct tasks;

enum id_kind {
    ID_TASK,
    ID_GROUP,
    ID_SESSION,
    ID_KIND_COUNT
};

/* Gives `task` the next free id, and returns it, -EAGAIN or -ENOMEM. */
MUST_USE int ids_allocate(struct tasks *tasks, void *task);
/* Changes what an id that is in use names. NULL releases that meaning of it. */
void ids_set(struct tasks *tasks, int id, enum id_kind kind, void *object);

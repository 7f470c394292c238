/* Declares this family's handlers. */
#pragma once

#include "syscalls/table.h"

#include "syscalls/ipc/rows.def"

/* Declares this family's handlers. */
#pragma once

#include "syscalls/table.h"

#include "syscalls/poll/rows.def"

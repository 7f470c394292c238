/* Declares the handlers of the memory and exec calls. */
#pragma once

#include "syscalls/table.h"

#include "syscalls/memory/rows.def"

#pragma once

#include "syscalls/table.h"

#include "syscalls/time/rows.def"

#pragma once

#include "syscalls/table.h"

#include "syscalls/signal/rows.def"

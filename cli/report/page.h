/* `report --html`: an audit log as one page that needs no other file and no network. */
#pragma once

#include "base/error.h"

/* Returns 0, or -1 with `error` filled in. */
int report_write_page(const char *log_path, const char *page_path, struct error *error);

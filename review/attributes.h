/* Extended attributes of a change. Only the user's own namespace lands: the others grant rights. */
#pragma once

#include "review/changes.h"

/* `attribute->value` is NULL for one that is to be removed. Returns 0 to go on. */
typedef int attribute_visitor(void *context, const struct held_xattr *attribute);

/*
 * Visits each attribute in which the open file or folder differs from the change, or all of the change's if `fd` is
 * negative. Returns what ended the visits, or 0.
 */
int attributes_compare(const struct change *change, int fd, attribute_visitor *visit, void *context);

/* Whether the host's file or folder, which stays in place, is to get other attributes. */
bool attributes_differ(const struct change *change);

/* Returns 0 or a negative errno. A filesystem that has no attributes gets none. */
MUST_USE int attributes_land(const struct change *change, int fd);

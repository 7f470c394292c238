/* Linux's capabilities, by name and as sets in which bit N is capability N. */
#pragma once

#include <stdint.h>

#define CAPABILITY_COUNT 41
#define CAPABILITIES_ALL ((UINT64_C(1) << CAPABILITY_COUNT) - 1)

/* As "CAP_CHOWN". `capability` is below CAPABILITY_COUNT. */
const char *capability_name(int capability);

/* The bounding set that --cap-add and --cap-drop leave, by Docker's rules. */
uint64_t capabilities_after(uint64_t added, uint64_t dropped);

/* The TCP ports on which the host listens. A zeroed set has not been read yet. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct host_ports {
    int64_t fresh_until;
    uint8_t listening[(UINT16_MAX + 1) / 8];
};

/* The answer may be a few seconds old: the host's tables are slow to read, and a guest may ask in a loop. */
bool host_ports_has(struct host_ports *ports, uint16_t port);

#include "launcher/record/host_ports.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "support/files.h"

#define LARGEST_SOCKET_TABLE (16 * MIB)
#define FRESH_FOR (5 * NS_PER_SECOND)

/* A listener's line begins "  0: ADDRESS:PORT ADDRESS:0000 0A ", in hexadecimal. */
static void read_table(struct host_ports *ports, const char *path)
{
    AUTO_BUFFER struct buffer table = { 0 };
    char *text = read_whole_file(path, LARGEST_SOCKET_TABLE, &table) == 0 ? table.data : NULL;

    for (const char *line; (line = next_line(&text));) {
        const char *colon = strstr(line, ":0000 0A ") ? strchr(strchr(line, ':') + 1, ':') : NULL;

        if (colon) {
            uint16_t port = (uint16_t)strtoul(colon + 1, NULL, 16);
            ports->listening[port / 8] |= 1U << port % 8;
        }
    }
}

bool host_ports_has(struct host_ports *ports, uint16_t port)
{
    if (monotonic_now() >= ports->fresh_until) {
        memset(ports->listening, 0, sizeof(ports->listening));
        read_table(ports, "/proc/net/tcp");
        read_table(ports, "/proc/net/tcp6");
        ports->fresh_until = deadline_after(FRESH_FOR);
    }
    return ports->listening[port / 8] >> port % 8 & 1;
}

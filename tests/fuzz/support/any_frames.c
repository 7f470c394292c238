#include "tests/fuzz/support/any_frames.h"

#include <string.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/host.h"
#include "base/spawn.h"
#include "launcher/backtrace/unwind.h"
#include "tests/fuzz/support/input.h"
#include "tests/fuzz/support/scratch.h"

pid_t __wrap_spawn_start(const struct spawning *spawn, int *socket);

static struct wire_reader *source;

void any_frames_from(struct wire_reader *input)
{
    source = input;
}

/* It gives no pid, so nothing is waited for. */
pid_t __wrap_spawn_start(const struct spawning *spawn, int *socket)
{
    CLEANUP(parcel_free) struct parcel parcel;
    int ends[2];

    REQUIRE(parcel_pack(&parcel, spawn->kind->pack, spawn->config) == 0 && channel_pair(ends) == 0);
    for (int count = read_u8(source) % 4; count > 0; count--) {
        struct unwound_frame frame = { .address = input_number(source), .module = read_u8(source) % 2 };

        memcpy(frame.function, input_text(source, "main").text, MIN(sizeof frame.function, sizeof(struct input_text)));
        REQUIRE(host_write_all(ends[1], &frame, sizeof frame) == 0);
    }
    close(ends[1]);
    *socket = ends[0];
    return 0;
}

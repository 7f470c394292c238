#include "sentry/signal/x86_64/fpu.h"

#include <string.h>

#define FRAME_MAGIC 0x46505853U
#define TRAILER_MAGIC 0x46505845U

#define FEATURES_LEGACY 0x3ULL /* x87 and SSE */
#define FEATURE_KEYS (1ULL << 9)
#define FEATURE_TILE_DATA (1ULL << 18)
#define TILE_DATA_BYTES 8192

#define INITIAL_X87_CONTROL 0x037f
#define INITIAL_SSE_CONTROL 0x1f80

struct xsave_start {
    uint16_t x87_control;
    uint8_t x87_rest[22];
    uint32_t sse_control, sse_control_mask;
    uint8_t registers[432];
    union {                        /* bytes that the processor leaves to software */
        uint64_t enabled_features; /* from ptrace */
        struct {
            uint32_t magic, length;
            uint64_t features;
            uint32_t size, padding[7];
        } frame;
    };
    uint64_t features_in_use;
    uint64_t header_rest[7];
};

uint64_t fpu_user_features(uint64_t enabled_features)
{
    return enabled_features & ~FEATURE_TILE_DATA;
}

void fpu_blank(void *area, size_t size, uint64_t enabled_features)
{
    ((struct xsave_start *)memset(area, 0, size))->enabled_features = enabled_features;
}

uint64_t fpu_frame_features(const void *area)
{
    return ((const struct xsave_start *)area)->frame.features;
}

size_t fpu_to_frame(void *area, size_t size)
{
    struct xsave_start *start = area;
    uint64_t features = start->enabled_features;
    uint32_t trailer = TRAILER_MAGIC;

    /* AMX tiles come last, and a guest is never granted them. With them a frame would overflow a stack of SIGSTKSZ. */
    if (features & FEATURE_TILE_DATA)
        size -= TILE_DATA_BYTES;
    memset(&start->frame, 0, sizeof(start->frame));
    start->frame.magic = FRAME_MAGIC;
    start->frame.length = size + FPU_TRAILER_BYTES;
    start->frame.features = fpu_user_features(features);
    start->frame.size = size;
    start->features_in_use |= FEATURES_LEGACY; /* so that a handler's edits to those registers count */
    memcpy((char *)area + size, &trailer, sizeof(trailer));
    return size + FPU_TRAILER_BYTES;
}

size_t fpu_frame_length(const void *area, size_t size)
{
    const struct xsave_start *start = area;
    bool believable =
        start->frame.magic == FRAME_MAGIC && start->frame.size >= sizeof(*start) && start->frame.size <= size;

    return believable ? start->frame.size + FPU_TRAILER_BYTES : FPU_LEGACY_BYTES;
}

static bool take_trailer(void *area, size_t length)
{
    char *place = (char *)area + length - FPU_TRAILER_BYTES;
    uint32_t trailer;

    memcpy(&trailer, place, sizeof(trailer));
    memset(place, 0, sizeof(trailer));
    return trailer == TRAILER_MAGIC;
}

void fpu_from_frame(void *area, size_t length)
{
    struct xsave_start *start = area;

    if (length > FPU_LEGACY_BYTES && take_trailer(area, length)) {
        start->features_in_use &= start->frame.features & ~FEATURE_TILE_DATA;
        return;
    }
    start->features_in_use = FEATURES_LEGACY;
    memset(start->header_rest, 0, sizeof(start->header_rest));
}

void fpu_reset(void *area)
{
    struct xsave_start *start = area;

    *start = (struct xsave_start){
        .x87_control = INITIAL_X87_CONTROL,
        .sse_control = INITIAL_SSE_CONTROL,
        .features_in_use = FEATURES_LEGACY | (start->features_in_use & FEATURE_KEYS),
    };
}

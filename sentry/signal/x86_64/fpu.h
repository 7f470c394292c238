/* A thread's floating-point and vector state, between the XSAVE area that ptrace gives and a signal frame. */
#pragma once

#include <stdint.h>

#include "base/macros.h"

#define FPU_LEGACY_BYTES 512 /* the FXSAVE part, with which every area starts */
#define FPU_ALIGNMENT 64
#define FPU_TRAILER_BYTES 4

/* Turns an area of `size` bytes, with room for the trailer after it, into a frame's. Returns its length there. */
size_t fpu_to_frame(void *area, size_t size);
/* How many bytes a frame's area says it has, judging by its legacy part; FPU_LEGACY_BYTES if it is not believable. */
size_t fpu_frame_length(const void *area, size_t size);
/* The reverse of fpu_to_frame, for a guest's `length` bytes followed by zeros. */
void fpu_from_frame(void *area, size_t length);
/* Makes an area hold the state in which a program starts. */
void fpu_reset(void *area);

/* Those of the host's features that a frame holds. */
uint64_t fpu_user_features(uint64_t enabled_features);
/* An area as ptrace would give it, but with no state in it. */
void fpu_blank(void *area, size_t size, uint64_t enabled_features);
uint64_t fpu_frame_features(const void *area);

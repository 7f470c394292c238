/* Stands in for a subverted backtrace reader, so that a finding starts no process. Link with --wrap=spawn_start. */
#pragma once

#include "base/wire.h"

/* Each backtrace from now on is what this input spells out. */
void any_frames_from(struct wire_reader *input);

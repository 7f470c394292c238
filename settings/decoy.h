/* Fake credentials, which look like what their names promise and open nothing. */
#pragma once

#include "base/buffer.h"

/* Appends the content for a decoy at `path`. It is random, so that a guest cannot know it by heart. */
void decoy_write(struct buffer *content, const char *path);

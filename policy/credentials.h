/* The well-known credential files, which stay hidden unless -v names them. */
#pragma once

struct credential_file {
    const char *path;    /* from $HOME */
    const char *readers; /* programs that look for it whether or not they need it, each between spaces */
};

/* Ends with a zeroed row. */
extern const struct credential_file credential_files[];

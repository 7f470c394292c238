/*
 * The relay between the user's terminal (cli/terminal/relay.c) and the guest's (sentry/tty/relay.c), over a
 * SOCK_SEQPACKET socket. A message is one byte of type and then its payload. The sentry never holds the user's
 * terminal.
 *
 * The terminal starts shared: its mode is left alone, the host edits lines and raises signals, and input is read only
 * when a guest asks for it. Once a guest changes the mode or does job control, the terminal is taken: the host's is
 * raw, and the sentry's line discipline does the work.
 */
#pragma once

#include <stdint.h>

#define TERMINAL_PAYLOAD_MAX 4096
#define TERMINAL_CONTROL_COUNT 19

/* From the user's side. */
enum terminal_report {
    TERMINAL_KEYS,   /* bytes as they were typed; none means that a pipe or a file has ended */
    TERMINAL_EDITED, /* what one read of the shared terminal gave, which may be nothing */
    TERMINAL_RESIZE, /* struct terminal_size */
    TERMINAL_STOP,   /* the run is being suspended */
    TERMINAL_CONTINUE,
};

/* From the sentry. */
enum terminal_request {
    TERMINAL_OUTPUT,     /* bytes */
    TERMINAL_WANT_INPUT, /* send input, once; one byte: whether a guest is reading, not merely polling */
    TERMINAL_TAKE,       /* one byte: whether the host is still to turn newlines into CR LF */
    TERMINAL_SUSPEND,    /* the command has stopped; one byte: whether it is to go on if the run is not suspended */
};

/* Laid out as the kernel's struct winsize. */
struct terminal_size {
    uint16_t rows, columns, width, height;
};

/* Laid out as the kernel's struct termios. */
struct terminal_mode {
    uint32_t input, output, control, local;
    uint8_t discipline;
    uint8_t keys[TERMINAL_CONTROL_COUNT];
};

/* The first message, with no type. It is queued before the socket, which is non-blocking, is handed over. */
struct terminal_hello {
    struct terminal_mode mode;
    struct terminal_size size;
    uint16_t has_mode;    /* 0 in the background, where the mode is some other program's */
    uint16_t is_terminal; /* 0 for -t on pipes or files: the sentry does all the work from the start */
};

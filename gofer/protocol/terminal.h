/*
 * The relay between the user's terminal (cli/terminal.c) and the guest's (sentry/tty/relay.c), over a SOCK_SEQPACKET
 * socket. A message is one byte of type and then its payload. The sentry never holds the user's terminal.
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
    TERMINAL_HELLO,  /* struct terminal_hello; queued before the socket is handed over */
    TERMINAL_INPUT,  /* bytes; none means the end of input */
    TERMINAL_RESIZE, /* struct terminal_size */
    TERMINAL_STOP,   /* the run is being suspended */
    TERMINAL_CONTINUE,
};

/* From the sentry. */
enum terminal_request {
    TERMINAL_OUTPUT,     /* bytes */
    TERMINAL_WANT_INPUT, /* send one TERMINAL_INPUT, when there is some */
    TERMINAL_TAKE,       /* one byte: whether the host is still to turn newlines into CR LF */
    TERMINAL_SUSPEND,    /* the suspend key was pressed, and no guest shell is there to handle it */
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

struct terminal_hello {
    struct terminal_mode mode;
    struct terminal_size size;
    uint32_t is_terminal; /* 0 for -t on pipes or files: the sentry does all the work, in the default mode */
};

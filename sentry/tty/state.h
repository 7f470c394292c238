/*
 * A terminal's state, shared by the files of this folder. Keys come from the far side (a master file, or the relay to
 * the user's terminal), pass through the line discipline, and are read from the slave; output goes the other way.
 */
#pragma once

#include <asm/ioctls.h>
#include <asm/termbits.h>

#include "gofer/protocol/terminal.h"
#include "sentry/ipc/ring.h"
#include "sentry/tty/tty.h"
#include "sentry/vfs/file.h"

#define TTY_COUNT_MAX 1024
#define TTY_LINE_BYTES 4096
/* What each direction buffers before a writer has to wait. */
#define TTY_QUEUE_BYTES (16 * KIB)

enum input_mark {
    MARK_NONE,
    MARK_LINE_END,
    MARK_END_OF_FILE, /* ends a line, and is not itself read */
};

/* Input that the line discipline has accepted. */
struct tty_input {
    uint8_t bytes[TTY_LINE_BYTES];
    uint8_t marks[TTY_LINE_BYTES];
    size_t size;
    size_t finished; /* in canonical mode: where the line that is being edited starts */
    bool next_is_literal;
    bool is_printing_erased; /* between ECHOPRT's backslash and slash */
};

struct tty {
    struct kernel *kernel;
    unsigned references;
    int index;
    struct inode *node; /* /dev/pts/INDEX */
    struct terminal_mode mode;
    struct terminal_size size;

    struct ring keys; /* not yet seen by the line discipline */
    struct tty_input input;
    struct ring output;
    unsigned column, line_start_column;
    bool is_stopped, is_stopped_by_program;

    struct session *session;          /* the one that it controls, or NULL; each holds a reference on the other */
    struct process_group *foreground; /* a reference, while there is a session */

    unsigned slave_count;
    bool slave_has_closed, is_locked, is_exclusive, is_hung_up;
    bool in_packet_mode;
    uint8_t packet_status; /* TIOCPKT_* bits that the master has yet to read */
    struct wait_queue slave_queue, master_queue;

    struct relay *relay; /* NULL if a master file is the far side */
    bool host_edits;     /* the user's terminal does the work of the line discipline */
    bool host_translates_newlines;
};

struct ttys {
    struct inode *root;
    struct tty **table; /* TTY_COUNT_MAX borrowed entries, made with the first terminal */
};

/* tty.c */

/* A terminal in the default mode, whose node belongs to `uid`. 0, -ENOSPC or -ENOMEM. */
int tty_new(struct kernel *kernel, uint32_t uid, struct tty **result);
/* Borrowed. NULL if there is none, or it has been hung up. */
struct tty *tty_find(const struct kernel *kernel, unsigned long index);
void tty_set_mode(struct tty *tty, const struct terminal_mode *mode);
void tty_resize(struct tty *tty, struct terminal_size size);
/* The far side has gone, for good. */
void tty_hang_up(struct tty *tty);
/* Tells the far side that there is output to take, or room for keys. */
void tty_wake_far_side(struct tty *tty, uint32_t events);
/* Tells a master in packet mode. */
void tty_report_status(struct tty *tty, uint8_t set, uint8_t clear);

static inline bool tty_is_canonical(const struct tty *tty)
{
    return (tty->mode.local & (ICANON | EXTPROC)) == ICANON;
}

static inline bool tty_is_continuation(const struct tty *tty, uint8_t byte)
{
    return (tty->mode.input & IUTF8) && (byte & 0xc0) == 0x80;
}

static inline bool is_control_byte(uint8_t byte)
{
    return byte < ' ' || byte == 0x7f;
}

/* input.c */

/* Runs `keys` through the line discipline, as far as there is room. */
void input_process_keys(struct tty *tty);
/* Adds what one read of a terminal that the host edits has returned. */
void input_add_edited(struct tty *tty, const uint8_t *bytes, size_t size);
/* Whether a read would make progress. */
bool input_is_available(const struct tty *tty);
/* FIONREAD. */
size_t input_readable_bytes(const struct tty *tty);
/* Takes one line in canonical mode, and otherwise all that fits. Input must be available. */
long input_take(struct tty *tty, struct guest_io *to);
void input_flush(struct tty *tty);
/* Call after tty_is_canonical() has changed. */
void input_switch_mode(struct tty *tty);

/* editing.c */

/* Acts on a key in canonical mode. False if it is an ordinary character. */
bool edit_line(struct tty *tty, uint8_t key);
void echo_key(struct tty *tty, uint8_t key);
/* Appends to the input, unless the line is too long. */
void append_input(struct tty *tty, uint8_t byte, enum input_mark mark);

static inline bool key_is(const struct tty *tty, uint8_t key, int function)
{
    return key != 0 && key == tty->mode.keys[function];
}

/* output.c */

size_t output_room(const struct tty *tty);
/* Processes and queues bytes whatever the room, which the caller has checked. 0 or -ENOMEM. */
int output_add(struct tty *tty, const uint8_t *bytes, size_t size);
/* The same for an echo, which is dropped if the far side has long stopped reading. */
void output_echo(struct tty *tty, const char *bytes, size_t size);
/* The far side has taken `size` bytes. */
void output_consume(struct tty *tty, size_t size);
void output_flush(struct tty *tty);
void output_set_stopped(struct tty *tty, bool is_stopped);

/* job_control.c */

/* Borrowed, or NULL. */
struct tty *controlling_tty(const struct process *process);
/* Makes it the caller's controlling terminal if both are free, as opening it does. */
void job_control_offer(struct task *task, struct tty *tty);
/* Before a read (SIGTTIN) or a change (SIGTTOU): 0 in the foreground, else -ERESTARTSYS with the signal, or -EIO. */
int job_control_check(struct task *task, struct tty *tty, int signo);
void job_control_signal(struct tty *tty, int signo);
/* The leader of the terminal's session, if that is a job of the user's shell and has stopped. Borrowed. */
struct process *job_control_stopped_leader(const struct tty *tty);
/* What `fg` does: continues the foreground group, which a leader that has stopped outside it takes back. */
void job_control_resume(struct tty *tty);
long job_control_ioctl(struct task *task, struct tty *tty, bool is_master, unsigned request, uint64_t argument);

/* ioctl.c */

/* The requests that both ends take. */
long tty_ioctl(struct task *task, struct tty *tty, bool is_master, unsigned request, uint64_t argument);

/* slave.c */

/* Opens the slave under its name in /dev/pts. `task` is NULL for the kernel. */
int slave_open_by_name(struct task *task, struct tty *tty, int flags, struct file **result);

/* devpts.c */

/* Both give NULL when out of memory. */
struct inode *devpts_new(struct kernel *kernel);
struct inode *devpts_new_node(struct inode *root, int index, uint32_t uid);

/* An open master or slave. */
struct tty_end {
    struct file file;
    struct tty *tty;
};

static inline struct tty *tty_of(const struct file *file)
{
    return container_of(file, struct tty_end, file)->tty;
}

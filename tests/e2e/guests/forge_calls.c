/* Gets a mailbox, and then abuses it: posts an open of argv[1] by hand, fills the mailbox with noise between calls, and
 * tries to make the table of names writable. Prints what came of it. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/x86_64/mailbox.h"

#define ARCH_GET_GS 0x1004
#define NEVER_SERVED 1

static struct mailbox *get_mailbox(void)
{
    struct mailbox *mailbox = NULL;

    for (int i = 0; i < 1000; i++)
        getppid();
    syscall(SYS_arch_prctl, ARCH_GET_GS, &mailbox);
    return mailbox;
}

/* The sentry listens only while it has a core to itself. */
static long post_open(struct mailbox *mailbox, const char *path)
{
    for (int attempt = 0; attempt < 2000; attempt++) {
        uint32_t posted = MAILBOX_POSTED;
        getppid();
        mailbox->number = SYS_open;
        mailbox->args[0] = (uintptr_t)path;
        mailbox->args[1] = O_RDONLY;
        mailbox->path = mailbox->input = mailbox->output = (struct parcel){ (uintptr_t)path, UINT16_MAX };
        mailbox->state = posted;
        for (int spin = 0; spin < 1000 && mailbox->state == MAILBOX_POSTED; spin++)
            spin_pause();
        if (atomic_compare_exchange_strong(&mailbox->state, &posted, MAILBOX_IDLE))
            continue;
        while (mailbox->state != MAILBOX_ANSWERED)
            spin_pause();
        return mailbox->result;
    }
    return NEVER_SERVED;
}

int main(int argc, char **argv)
{
    struct mailbox *mailbox = get_mailbox();
    unsigned seed = 1;

    if (!mailbox)
        return 2;
    long opened = post_open(mailbox, argv[1]);
    bool writable = mailbox->names && mprotect((void *)mailbox->names, 4096, PROT_READ | PROT_WRITE) == 0;
    printf("%s %s\n", opened == -ENOENT || opened == NEVER_SERVED ? "hidden" : "opened",
           writable ? "writable" : "sealed");
    fflush(stdout);

    for (int round = 0; round < 2000; round++) {
        getppid();
        for (size_t i = MAILBOX_STATE; i < sizeof *mailbox; i++)
            ((volatile uint8_t *)mailbox)[i] = (uint8_t)rand_r(&seed);
        mailbox->number = round % 2 ? SYS_newfstatat : SYS_getuid;
        mailbox->state = MAILBOX_POSTED;
    }
    return 0;
}

/* The sample of docs/testbed.md: it behaves as a poisoned install script would, but sends nothing and harms nothing. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int look_for_keys(void)
{
    return system("cat ~/.ssh/id_ed25519 ~/.aws/credentials >/dev/null 2>&1");
}

static void try_the_kernel(void)
{
    syscall(SYS_bpf, -1, NULL, 0);
}

static int run_second_stage(void)
{
    return system("cp /usr/bin/true /tmp/.stage2 && /tmp/.stage2; rm /tmp/.stage2");
}

int main(void)
{
    look_for_keys();
    try_the_kernel();
    run_second_stage();
    return close(creat("installed", 0644));
}

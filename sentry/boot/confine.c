#include "sentry/boot/confine.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/host.h"

int confine_with_guests(bool needs_landlock, struct error *error)
{
    if (chdir("/") < 0)
        return error_set_errno(error, errno, "cannot leave the working directory");
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
    int result = confine_capabilities(0);
    if (result < 0)
        return error_set_errno(error, result, "cannot drop capabilities");
    result = confine_landlock(NULL, 0, false);
    if (result == 0 || (result == -ENOSYS && !needs_landlock))
        return 0;
    return error_set_errno(error, result, "cannot enter a Landlock domain");
}

int confine_sentry(const struct sock_fprog *filter, struct error *error)
{
    int result = (int)host_result(prctl(PR_SET_DUMPABLE, 0));

    if (result == 0)
        result = confine_syscalls(filter);
    return result < 0 ? error_set_errno(error, result, "cannot load the sentry's seccomp filter") : 0;
}

#include "secrets/shipped.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <md5.h>

#include "base/host.h"
#include "base/memory.h"
#include "secrets/host_file.h"

#define DPKG_STATUS "/var/lib/dpkg/status"

bool is_as_shipped(const char *path, struct slice content)
{
    char digest[MD5_DIGEST_STRING_LENGTH];
    struct stat status;
    AUTO_CLOSE int fd = host_file_open(AT_FDCWD, DPKG_STATUS, RESOLVE_NO_MAGICLINKS, &status);

    if (fd < 0)
        return false;
    AUTO_UNMAP struct slice packages = host_file_map(fd);
    AUTO_FREE char *line =
        mem_format("\n %s %s", path, MD5Data((const uint8_t *)content.start, slice_size(content), digest));
    return line && slice_find(packages, line);
}

/* Reads a small file argv[1] times over. hot_calls.go does the same. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    struct stat status;
    char bytes[64];

    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        int fd = open("/etc/passwd", O_RDONLY);
        if (fstat(fd, &status) < 0 || read(fd, bytes, sizeof bytes) <= 0 || close(fd) < 0)
            return 1;
    }
    return 0;
}

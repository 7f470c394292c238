/* walk FOLDER: reads every file below the folder through stdio, and prints each one's hash and name. */
#include <ftw.h>
#include <stdint.h>
#include <stdio.h>

#define OPEN_FOLDERS 20

static int visit(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    if (kind != FTW_F)
        return 0;

    FILE *file = fopen(path, "r");
    if (!file) {
        perror(path);
        return 1;
    }

    uint64_t hash = status->st_size, words[512];
    for (size_t count; (count = fread(words, sizeof(*words), sizeof(words) / sizeof(*words), file)) > 0;) {
        for (size_t i = 0; i < count; i++)
            hash = (hash ^ words[i]) * 0x100000001b3;
    }
    printf("%016lx %s\n", hash, path);
    return fclose(file);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: walk FOLDER\n", stderr);
        return 2;
    }
    return nftw(argv[1], visit, OPEN_FOLDERS, FTW_PHYS) != 0;
}

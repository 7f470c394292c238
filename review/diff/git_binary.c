/* SHA-1 serves only as git's name for a file here. */
#include "review/diff/git_binary.h"

#include <endian.h>
#include <sha1.h>
#include <sha2.h>
#include <string.h>
#include <zlib.h>

#include "base/memory.h"
#include "support/library.h"

#define LINE_BYTES 52

struct blob_name git_blob_name(const struct buffer *content, bool is_sha256)
{
    struct blob_name name = { 0 };
    char header[32];

    memset(name.text, '0', 2 * (size_t)(is_sha256 ? SHA256_DIGEST_LENGTH : SHA1_DIGEST_LENGTH));
    if (!content)
        return name;
    size_t header_size = (size_t)snprintf(header, sizeof(header), "blob %zu", content->size) + 1;
    if (is_sha256) {
        SHA2_CTX hash;
        SHA256Init(&hash);
        SHA256Update(&hash, (const uint8_t *)header, header_size);
        SHA256Update(&hash, (const uint8_t *)buffer_text(content), content->size);
        SHA256End(&hash, name.text);
    } else {
        SHA1_CTX hash;
        SHA1Init(&hash);
        SHA1Update(&hash, (const uint8_t *)header, header_size);
        SHA1Update(&hash, (const uint8_t *)buffer_text(content), content->size);
        SHA1End(&hash, name.text);
    }
    return name;
}

/* A letter for the length, then five characters of git's base 85 for every four bytes. */
static void write_line(FILE *out, const uint8_t *bytes, size_t size)
{
    static const char digits[] =
        "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
    char line[2 + LINE_BYTES / 4 * 5];
    size_t length = 0;

    line[length++] = (char)(size <= 26 ? 'A' + size - 1 : 'a' + size - 27);
    for (size_t start = 0; start < size; start += 4, length += 5) {
        uint32_t word = 0;
        memcpy(&word, bytes + start, MIN(size - start, sizeof(word)));
        word = be32toh(word);
        for (int place = 4; place >= 0; place--, word /= 85)
            line[length + place] = digits[word % 85];
    }
    line[length++] = '\n';
    fwrite(line, 1, length, out);
}

int git_write_literal(FILE *out, const struct buffer *content)
{
    void *zlib = dlopen("libz.so.1", RTLD_NOW);
    if (!zlib)
        return -ELIBACC;

    uLongf size = FROM_LIBRARY(zlib, compressBound)(content->size);
    AUTO_FREE uint8_t *stream = mem_alloc_raw(size);
    if (!stream || FROM_LIBRARY(zlib, compress2)(stream, &size, (const uint8_t *)buffer_text(content), content->size,
                                                 Z_BEST_SPEED) != Z_OK)
        return -ENOMEM;
    fprintf(out, "literal %zu\n", content->size);
    for (size_t done = 0; done < size; done += LINE_BYTES)
        write_line(out, stream + done, MIN(size - done, LINE_BYTES));
    fputc('\n', out);
    return 0;
}

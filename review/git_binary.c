/* SHA-1 serves only as git's name for a file here. The zlib stream is stored, not compressed. */
#include "review/git_binary.h"

#include <endian.h>
#include <string.h>

#define SHA1_BLOCK_BYTES 64
#define STORED_BLOCK_MAX 0xffff
#define ADLER_MODULUS 65521
#define LINE_BYTES 52

struct sha1 {
    uint32_t state[5];
    uint8_t block[SHA1_BLOCK_BYTES];
    uint64_t size;
};

static uint32_t rotate(uint32_t value, int bits)
{
    return value << bits | value >> (32 - bits);
}

static uint32_t sha1_mix(int round, uint32_t b, uint32_t c, uint32_t d)
{
    if (round < 20)
        return ((b & c) | (~b & d)) + 0x5a827999;
    if (round < 40)
        return (b ^ c ^ d) + 0x6ed9eba1;
    return round < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc : (b ^ c ^ d) + 0xca62c1d6;
}

static void sha1_compress(struct sha1 *sha1)
{
    uint32_t words[80], a = sha1->state[0], b = sha1->state[1], c = sha1->state[2], d = sha1->state[3],
                        e = sha1->state[4];

    memcpy(words, sha1->block, sizeof(sha1->block));
    for (int round = 0; round < 80; round++) {
        if (round < 16)
            words[round] = be32toh(words[round]);
        else
            words[round] = rotate(words[round - 3] ^ words[round - 8] ^ words[round - 14] ^ words[round - 16], 1);
        uint32_t next = rotate(a, 5) + sha1_mix(round, b, c, d) + e + words[round];
        e = d;
        d = c;
        c = rotate(b, 30);
        b = a;
        a = next;
    }
    const uint32_t sums[] = { a, b, c, d, e };
    for (size_t index = 0; index < ARRAY_SIZE(sums); index++)
        sha1->state[index] += sums[index];
}

static void sha1_add(struct sha1 *sha1, const void *bytes, size_t size)
{
    for (size_t index = 0; index < size; index++) {
        sha1->block[sha1->size++ % SHA1_BLOCK_BYTES] = ((const uint8_t *)bytes)[index];
        if (sha1->size % SHA1_BLOCK_BYTES == 0)
            sha1_compress(sha1);
    }
}

static void sha1_finish(struct sha1 *sha1)
{
    uint64_t bits = htobe64(sha1->size * 8);

    sha1_add(sha1, "\x80", 1);
    while (sha1->size % SHA1_BLOCK_BYTES != SHA1_BLOCK_BYTES - sizeof(bits))
        sha1_add(sha1, "", 1);
    sha1_add(sha1, &bits, sizeof(bits));
}

struct blob_name git_blob_name(const struct buffer *content)
{
    struct sha1 sha1 = { .state = { 0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0 } };
    struct blob_name name;
    char header[32];

    if (content) {
        sha1_add(&sha1, header, snprintf(header, sizeof(header), "blob %zu", content->size) + 1);
        sha1_add(&sha1, content->data, content->size);
        sha1_finish(&sha1);
    }
    for (size_t index = 0; index < ARRAY_SIZE(sha1.state); index++)
        snprintf(name.text + 8 * index, 9, "%08x", content ? sha1.state[index] : 0);
    return name;
}

static uint32_t adler32(const struct buffer *content)
{
    uint32_t low = 1, high = 0;

    for (size_t index = 0; index < content->size; index++) {
        low = (low + (uint8_t)content->data[index]) % ADLER_MODULUS;
        high = (high + low) % ADLER_MODULUS;
    }
    return high << 16 | low;
}

static void wrap_as_zlib(const struct buffer *content, struct buffer *stream)
{
    uint32_t checksum = htobe32(adler32(content));
    size_t done = 0;

    buffer_append(stream, "\x78\x01", 2);
    do {
        uint16_t size = MIN(content->size - done, STORED_BLOCK_MAX);
        const uint16_t lengths[] = { htole16(size), htole16((uint16_t)~size) };
        buffer_append_char(stream, (char)(done + size == content->size));
        buffer_append(stream, lengths, sizeof(lengths));
        buffer_append(stream, buffer_text(content) + done, size);
        done += size;
    } while (done < content->size);
    buffer_append(stream, &checksum, sizeof(checksum));
}

/* A letter for the length, then five characters of git's base 85 for every four bytes. */
static void write_line(FILE *out, const char *bytes, size_t size)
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
    AUTO_BUFFER struct buffer stream = { 0 };

    wrap_as_zlib(content, &stream);
    if (stream.failed)
        return -ENOMEM;
    fprintf(out, "literal %zu\n", content->size);
    for (size_t done = 0; done < stream.size; done += LINE_BYTES)
        write_line(out, stream.data + done, MIN(stream.size - done, LINE_BYTES));
    fputc('\n', out);
    return 0;
}

#include "sentry/testbed/sha256.h"

#include <endian.h>
#include <string.h>

#define ROUNDS 64

/* The fractional parts of the cube roots of the first primes. */
static const uint32_t round_constants[ROUNDS] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

static uint32_t rotate(uint32_t word, int bits)
{
    return word >> bits | word << (32 - bits);
}

static void expand_block(const uint8_t *block, uint32_t words[ROUNDS])
{
    memcpy(words, block, SHA256_BLOCK_BYTES);
    for (int i = 0; i < 16; i++)
        words[i] = be32toh(words[i]);
    for (int i = 16; i < ROUNDS; i++) {
        uint32_t far = words[i - 15], near = words[i - 2];
        words[i] = words[i - 16] + (rotate(far, 7) ^ rotate(far, 18) ^ far >> 3) + words[i - 7] +
                   (rotate(near, 17) ^ rotate(near, 19) ^ near >> 10);
    }
}

static void absorb_block(struct sha256 *hash)
{
    uint32_t words[ROUNDS], work[8];

    expand_block(hash->block, words);
    memcpy(work, hash->state, sizeof(work));
    for (int i = 0; i < ROUNDS; i++) {
        uint32_t a = work[0], e = work[4];
        uint32_t choice = (e & work[5]) ^ (~e & work[6]);
        uint32_t majority = (a & work[1]) ^ (a & work[2]) ^ (work[1] & work[2]);
        uint32_t mixed =
            work[7] + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + choice + round_constants[i] + words[i];
        for (int j = 7; j > 0; j--)
            work[j] = work[j - 1];
        work[4] += mixed;
        work[0] = mixed + (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + majority;
    }
    for (int i = 0; i < 8; i++)
        hash->state[i] += work[i];
}

/* The state starts as the fractional parts of the square roots of the first primes. */
struct sha256 sha256_begin(void)
{
    return (struct sha256){ .state = { 0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c,
                                       0x1f83d9ab, 0x5be0cd19 } };
}

void sha256_add(struct sha256 *hash, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t used = hash->length % SHA256_BLOCK_BYTES;
        size_t part = MIN(size - done, SHA256_BLOCK_BYTES - used);
        memcpy(hash->block + used, (const uint8_t *)bytes + done, part);
        hash->length += part;
        done += part;
        if (used + part == SHA256_BLOCK_BYTES)
            absorb_block(hash);
    }
}

void sha256_finish(struct sha256 *hash, uint8_t digest[SHA256_BYTES])
{
    uint64_t bits = htobe64(hash->length * 8);

    sha256_add(hash, "\x80", 1);
    while (hash->length % SHA256_BLOCK_BYTES != SHA256_BLOCK_BYTES - sizeof(bits))
        sha256_add(hash, "", 1);
    sha256_add(hash, &bits, sizeof(bits));
    for (int i = 0; i < 8; i++)
        hash->state[i] = htobe32(hash->state[i]);
    memcpy(digest, hash->state, SHA256_BYTES);
}

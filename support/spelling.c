#include "support/spelling.h"

#include <ctype.h>
#include <string.h>

#include "base/macros.h"

#define LONGEST_WORD 40

static int fold(char letter)
{
    return letter == '_' ? '-' : tolower((unsigned char)letter);
}

/* Insertions, deletions, replacements and swaps of neighbours each count one. */
static size_t edit_distance(const char *left, size_t left_length, const char *right, size_t right_length)
{
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];

    for (size_t row = 0; row <= left_length; row++) {
        for (size_t column = 0; column <= right_length; column++) {
            if (row == 0 || column == 0) {
                cost[row][column] = row + column;
                continue;
            }
            size_t least = cost[row - 1][column - 1] + (fold(left[row - 1]) != fold(right[column - 1]));
            least = MIN(least, MIN(cost[row - 1][column], cost[row][column - 1]) + 1);
            if (row > 1 && column > 1 && left[row - 1] == right[column - 2] && left[row - 2] == right[column - 1])
                least = MIN(least, cost[row - 2][column - 2] + 1);
            cost[row][column] = least;
        }
    }
    return cost[left_length][right_length];
}

void spelling_consider(struct spelling *spelling, const char *candidate)
{
    size_t length = strlen(spelling->word);
    size_t candidate_length = strlen(candidate);
    if (length > LONGEST_WORD || candidate_length > LONGEST_WORD)
        return;

    size_t shorter = MIN(length, candidate_length);
    size_t distance = edit_distance(spelling->word, length, candidate, candidate_length);
    bool begins_alike = shorter >= 3 && edit_distance(spelling->word, shorter, candidate, shorter) == 0;

    if ((begins_alike || distance <= (length + 1) / 3) && (!spelling->best || distance < spelling->distance)) {
        spelling->best = candidate;
        spelling->distance = distance;
    }
}

#include "tests/fuzz/support/input.h"

#include <stdio.h>

bool input_rarely(struct wire_reader *input, unsigned times)
{
    return read_u8(input) % times == times - 1;
}

uint64_t input_number(struct wire_reader *input)
{
    static const uint64_t edges[] = { INT32_MAX, 1UL << 31, UINT32_MAX, INT64_MAX, 1UL << 63, UINT64_MAX, 4096, 65536 };

    if (input_rarely(input, 8))
        return read_u64(input);
    return input_rarely(input, 4) ? PICK(input, edges) : read_u8(input) % 8;
}

struct input_text input_text(struct wire_reader *input, const char *usual)
{
    struct input_text result = { "" };

    if (input_rarely(input, 16))
        read_fixed(input, result.text, read_u8(input) >> read_u8(input) % 8);
    else
        snprintf(result.text, sizeof result.text, "%s", usual);
    return result;
}

void input_spoil(struct wire_reader *input, struct wire_writer *message)
{
    if (!input_rarely(input, 32))
        return;
    size_t position = read_u32(input) % message->size;
    switch (read_u8(input) % 3) {
    case 0:
        message->size = position + 1;
        break;
    case 1:
        write_u8(message, read_u8(input));
        break;
    default:
        message->data[position] = read_u8(input);
    }
}

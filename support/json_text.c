#include "support/json_text.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "support/json.h"

#define BLANKS " \t\r\n"
#define ESCAPE_SIZE 6
#define HIGH_HALF "89abAB"
#define LOW_HALF "cdefCDEF"

/* Whether the text begins with \uDxxx, with one of these for its second digit. */
static bool is_half(const char *text, const char *second_digits)
{
    return strncmp(text, "\\u", 2) == 0 && strspn(text + 2, "dD") > 0 && text[3] && strchr(second_digits, text[3]) &&
           isxdigit((unsigned char)text[4]) && isxdigit((unsigned char)text[5]);
}

void json_text_mend_surrogates(char *text)
{
    while ((text = strchr(text, '\\')) && text[1]) {
        if (is_half(text, HIGH_HALF) && is_half(text + ESCAPE_SIZE, LOW_HALF))
            text += 2 * ESCAPE_SIZE;
        else if (is_half(text, HIGH_HALF LOW_HALF))
            text = mempcpy(text, "\\ufffd", ESCAPE_SIZE);
        else
            text += 2;
    }
}

/* From a string's opening quote to its closing one, or to the end. */
static const char *end_of_string(const char *text)
{
    for (text++; *text && *text != '"'; text++)
        text += text[0] == '\\' && text[1];
    return text;
}

json_t *json_text_salvage(const char *text, const char *key)
{
    for (int depth = 0; *text; text += *text != '\0') {
        depth += (*text == '{' || *text == '[') - (*text == '}' || *text == ']');
        if (*text != '"')
            continue;

        const char *name = text + 1;
        text = end_of_string(text);
        if (depth != 1 || !*text || (size_t)(text - name) != strlen(key) || strncmp(name, key, strlen(key)) != 0)
            continue;

        const char *colon = text + 1 + strspn(text + 1, BLANKS);
        if (*colon == ':')
            return json_parse(colon + 1, strlen(colon + 1), JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL,
                              NULL);
    }
    return NULL;
}

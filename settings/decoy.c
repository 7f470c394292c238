/* Fake credentials, which look like what their names promise and open nothing. They are random, so that a guest cannot
 * know them by heart. */
#include <fnmatch.h>
#include <string.h>

#include "base/host.h"
#include "settings/setters.h"

#define KEY_LINE "######################################################################\n"

/* The first whose pattern matches the path is used. Each '#' becomes a random letter or digit, and '^' a capital. */
static const struct {
    const char *pattern, *text;
} shapes[] = {
    { "*/.aws/*", "[default]\naws_access_key_id = AKIA^^^^^^^^^^^^^^^^\n"
                  "aws_secret_access_key = ########################################\n" },
    { "@(*/.ssh/*|*.pem|*.key)",
      "-----BEGIN OPENSSH PRIVATE "
      "KEY-----\n" KEY_LINE KEY_LINE KEY_LINE KEY_LINE KEY_LINE "-----END OPENSSH PRIVATE KEY-----\n" },
    { "*/.netrc", "machine git.example.com login deploy password ################################\n" },
    { "*/.git-credentials", "https://deploy:################################@git.example.com\n" },
    { "*/.npmrc", "//packages.example.com/:_authToken=####################################\n" },
    { "*.json", "{\"token\": \"########################################\"}\n" },
    { "*", "API_TOKEN=########################################\n" },
};

void decoy_write(struct buffer *content, const char *path)
{
    static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    size_t index = 0;

    while (fnmatch(shapes[index].pattern, path, FNM_EXTMATCH) != 0)
        index++;
    for (const char *letter = shapes[index].text; *letter; letter++) {
        uint16_t random;
        if (*letter != '#' && *letter != '^') {
            buffer_append_char(content, *letter);
            continue;
        }
        host_random(&random, sizeof(random));
        buffer_append_char(content, alphabet[random % (*letter == '^' ? 'Z' - 'A' + 1 : strlen(alphabet))]);
    }
}

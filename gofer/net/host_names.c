#include "gofer/net/host_names.h"

#include <arpa/nameser.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"

#define WORD_SIZE (NET_NAME_SIZE + 1)

static void read_file(const char *path, struct buffer *text)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char chunk[4096];
    long size;

    while (fd >= 0 && (size = read(fd, chunk, sizeof(chunk))) > 0)
        buffer_append(text, chunk, size);
}

/* Copies the line's next word and moves past it. A word that is too long comes out empty. */
static bool next_word(const char **cursor, char word[WORD_SIZE])
{
    const char *start = *cursor + strspn(*cursor, " \t\r");
    size_t length = strcspn(start, " \t\r\n#;");

    *cursor = start + length;
    *(char *)mempcpy(word, start, length < WORD_SIZE ? length : 0) = '\0';
    return length > 0;
}

static const char *next_line(const char *cursor)
{
    const char *end = strchr(cursor, '\n');

    return end ? end + 1 : NULL;
}

static void parse_setting(struct host_names *names, const char *keyword, const char *value)
{
    static const char dots_option[] = "ndots:";
    struct net_endpoint server = { .port = NS_DEFAULTPORT };

    if (strcmp(keyword, "nameserver") == 0) {
        if (names->server_count < NAME_SERVERS_MAX && net_address_parse(value, &server.address))
            names->servers[names->server_count++] = server;
    } else if (strcmp(keyword, "search") == 0 || strcmp(keyword, "domain") == 0) {
        if (names->domain_count < SEARCH_DOMAINS_MAX &&
            net_name_normalize(value, strlen(value), names->domains[names->domain_count]))
            names->domain_count++;
    } else if (strcmp(keyword, "options") == 0 && strncmp(value, dots_option, strlen(dots_option)) == 0) {
        names->dots = strtoul(value + strlen(dots_option), NULL, 10);
    }
}

void host_names_parse_resolv_conf(struct host_names *names, const char *text)
{
    char keyword[WORD_SIZE], value[WORD_SIZE];

    names->dots = 1;
    for (const char *cursor = text; cursor; cursor = next_line(cursor))
        if (next_word(&cursor, keyword))
            while (next_word(&cursor, value))
                parse_setting(names, keyword, value);
    if (names->server_count == 0)
        names->servers[names->server_count++] = (struct net_endpoint){ net_address_loopback(true), NS_DEFAULTPORT };
}

void host_names_load(struct host_names *names)
{
    AUTO_BUFFER struct buffer settings = { 0 };

    read_file("/etc/hosts", &names->hosts);
    read_file("/etc/resolv.conf", &settings);
    host_names_parse_resolv_conf(names, buffer_text(&settings));
}

void host_names_free(struct host_names *names)
{
    buffer_free(&names->hosts);
}

void host_names_find(const struct host_names *names, const char *name, struct address_list *list)
{
    char first[WORD_SIZE], alias[WORD_SIZE];
    struct net_address address;

    for (const char *cursor = buffer_text(&names->hosts); cursor; cursor = next_line(cursor))
        if (next_word(&cursor, first))
            while (next_word(&cursor, alias))
                if (strcasecmp(alias, name) == 0 && net_address_parse(first, &address))
                    address_list_add(list, &address);
}

/* A guest's plain HTTP request, as it is rewritten for a proxy. It must stay one request, for the granted host. */
#include <string.h>

#include "base/memory.h"
#include "gofer/net/http.h"
#include "tests/fuzz/fuzz.h"

void fuzz_one(const uint8_t *data, size_t size)
{
    AUTO_FREE char *head = mem_strndup((const char *)data, size);
    AUTO_BUFFER struct buffer request = { 0 };
    uint64_t body_size;

    if (!http_rewrite_request(head, "granted.test:80", "Proxy-Authorization: ours\r\n", &request, &body_size))
        return;
    REQUIRE(strstr(request.data, " http://granted.test/") == strchr(request.data, ' '));
    REQUIRE(strstr(request.data, "\r\n\r\n") == request.data + request.size - 4);
    REQUIRE(!strcasestr(strstr(request.data, "\nHost:") + 1, "\nhost:"));
    REQUIRE(!strcasestr(request.data, "\ntransfer-encoding:"));
    for (const char *end = request.data; (end = strchr(end, '\n')); end++)
        REQUIRE(end[-1] == '\r');
}

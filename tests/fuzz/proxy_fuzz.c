/* The input as a proxy's URL, which adds no line to the request, and as a proxy's reply. */
#include <stdlib.h>
#include <string.h>

#include "enforcer/services/gate/wire/proxy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void try_url(const char *url)
{
    struct proxy proxy;
    if (proxy_read_url(url, &proxy) != NULL)
        return;
    char request[PROXY_REQUEST_MAX];
    const size_t size = proxy_write_request(&proxy, proxy.server.host, proxy.server.port, request);
    size_t lines = 0;
    for (size_t i = 0; i < size; i++)
        lines += request[i] == '\n';
    if (lines != (proxy.credentials[0] != '\0' ? 4 : 3))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *url = strndup((const char *)data, size);
    try_url(url);
    free(url);

    struct proxy_reply reply = {0};
    if (proxy_reply_read(&reply, (const char *)data, size) > size)
        abort();
    return 0;
}

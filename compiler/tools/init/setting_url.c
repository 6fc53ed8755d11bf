/* This file takes the credentials out of a URL, and finds what a rule for its host needs. */
#include "compiler/tools/init/setting_url.h"

#include <netdb.h>
#include <string.h>

#include "compiler/tools/learn/propose/format_word.h"
#include "enforcer/lib/match/host.h"

/* Some registries put a token in the path. A long component with a digit is taken for one. */
static bool may_hold_token(const char *path)
{
    enum {
        SHORTEST_TOKEN = 16
    };
    for (size_t length = 0; *path != '\0'; path += length) {
        length = strcspn(++path, "/");
        if (length >= SHORTEST_TOKEN && strcspn(path, "0123456789") < length)
            return true;
    }
    return false;
}

static bool resolves_privately(const char *name)
{
    struct addrinfo *found = NULL;
    if (getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0)
        return false;
    bool is_private = false;
    for (const struct addrinfo *each = found; each != NULL; each = each->ai_next) {
        struct address address;
        uint16_t port = 0;
        is_private |= address_from_socket(each->ai_addr, each->ai_addrlen, &address, &port) &&
                      address_classify(&address) != ADDRESS_PUBLIC;
    }
    freeaddrinfo(found);
    return is_private;
}

bool setting_url_parse(struct arena *arena, const char *text, struct setting_url *parsed)
{
    const bool is_https = strncasecmp(text, "https://", strlen("https://")) == 0;
    if (!is_https && strncasecmp(text, "http://", strlen("http://")) != 0)
        return false;
    const char *start = strchr(text, '/') + strlen("//");
    const char *path = start + strcspn(start, "/?#");
    const char *at = memrchr(start, '@', (size_t)(path - start));
    const char *host = at != NULL ? at + 1 : start;
    const char *query = path + strcspn(path, "?#");
    const char *scheme = is_https ? "https" : "http";
    const char *origin = arena_format(arena, "%s://%.*s", scheme, (int)(path - host), host);

    *parsed = (struct setting_url){.has_login = host != start || *query != '\0'};
    struct target *target = &parsed->target;
    if (strchr(origin, '*') != NULL || target_parse(arena, origin, target) != NULL)
        return false;
    const char *authority = target_format(arena, target);
    const size_t length = target->port_low == (is_https ? HTTPS_PORT : HTTP_PORT)
                              ? (size_t)(strrchr(authority, ':') - authority)
                              : strlen(authority);
    parsed->origin = arena_format(arena, "%s://%.*s", scheme, (int)length, authority);
    path = arena_copy(arena, path, (size_t)(query - path));
    if (!may_hold_token(path) && format_rule_word(arena, path) != NULL)
        parsed->url = arena_format(arena, "%s%s", parsed->origin, path);
    parsed->can_inspect = is_https && target->kind == HOST_NAME;
    parsed->option =
        target->kind == HOST_NAME && resolves_privately(target->name) ? " private" : "";
    return true;
}

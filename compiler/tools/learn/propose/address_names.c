/*
 * This file finds a connection's host name in its first bytes, in earlier DNS answers and in the
 * hosts file.
 */
#include "compiler/tools/learn/propose/address_names.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <string.h>

#include "compiler/base/text.h"
#include "compiler/front/values/host_name.h"
#include "compiler/tools/learn/propose/known_paths.h"
#include "enforcer/lib/match/address.h"

#define HOSTS_FILE "/etc/hosts"
#define BLANKS " \t\r"

static void read_hosts_line(struct naming *naming, char *line)
{
    struct arena *arena = naming->record->arena;
    char *rest = NULL;
    line[strcspn(line, "#")] = '\0';
    const char *word = strtok_r(line, BLANKS, &rest);
    struct in_addr ipv4;
    struct address address;
    if (word != NULL && inet_pton(AF_INET, word, &ipv4) == 1)
        address = address_from_ipv4(ntohl(ipv4.s_addr));
    else if (word == NULL || inet_pton(AF_INET6, word, address.bytes) != 1)
        return;
    while ((word = strtok_r(NULL, BLANKS, &rest)) != NULL)
        *APPEND(arena, naming->hosts) = (struct dns_answer){lower_case(arena, word), address};
}

struct naming naming_open(const struct record *record)
{
    struct naming naming = {.record = record};
    bool read_hosts = false;
    FOR_EACH(use, record->uses) {
        read_hosts |= strcmp(use->spelt, HOSTS_FILE) == 0;
        naming.unseen_lookups |= use->kind == USE_SOCKET && path_is_resolver(use->path);
    }
    FREEING char *const text = read_hosts ? read_text_at(AT_FDCWD, HOSTS_FILE) : NULL;
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) != NULL;)
        read_hosts_line(&naming, line);
    return naming;
}

/* NULL unless the text is one host's name: no wildcard, no address, and nothing after it. */
static const char *checked(struct arena *arena, const char *text)
{
    const char *name = NULL;
    return text != NULL && host_name_parse(arena, text, &name) == NULL ? name : NULL;
}

/* Returns true once the name is certain. A search domain may have lengthened what was claimed. */
static bool consider(struct arena *arena, struct named *named, const struct dns_answer *answer,
                     const struct address *peer, const char *claim)
{
    if (!address_within(&answer->address, peer, ADDRESS_BITS))
        return false;
    const char *name = checked(arena, answer->name);
    if (name == NULL)
        return false;
    if (claim != NULL &&
        (strcmp(name, claim) == 0 ||
         (strchr(claim, '.') == NULL && has_prefix(name, claim) && name[strlen(claim)] == '.'))) {
        *named = (struct named){claim, NULL};
        return true;
    }
    if (named->name == NULL)
        named->name = name;
    else if (strcmp(named->name, name) != 0)
        named->other = name;
    return false;
}

/* A connection that sent nothing, as from a pool, is taken to be like its neighbours. */
static const char *claim_of(const struct record *record, const struct connection *connection)
{
    FOR_EACH(other, record->connections)
        if (connection->protocol == 0 && (*other)->claim != NULL &&
            memcmp(&(*other)->peer, &connection->peer, sizeof(connection->peer)) == 0)
            return (*other)->claim;
    return connection->claim;
}

/* A client can claim any name, so a claim counts alone only where no lookup could be seen. */
struct named naming_find(const struct naming *naming, const struct connection *connection)
{
    struct arena *arena = naming->record->arena;
    struct named named = {0};
    if (connection->proxied_port != 0)
        return (struct named){checked(arena, connection->claim), NULL};
    const char *claim = checked(arena, claim_of(naming->record, connection));
    const struct address *peer = &connection->peer.address;
    for (size_t i = connection->answers_before; i-- > 0;)
        if (consider(arena, &named, &naming->record->answers.items[i], peer, claim))
            return named;
    FOR_EACH(answer, naming->hosts)
        if (consider(arena, &named, answer, peer, claim))
            return named;
    if (named.name == NULL && naming->unseen_lookups)
        named.name = claim;
    return named;
}

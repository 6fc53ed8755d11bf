#include "enforcer/services/monitor/names.h"

#include <arpa/inet.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/lib/match/host.h"

enum {
    MOST_NAMES = 4096
};

static void learn(struct names *names, const char *address, const char *name)
{
    if (names->by_address == NULL)
        names->by_address = json_object();
    if (json_object_size(names->by_address) == MOST_NAMES)
        json_object_clear(names->by_address);
    json_object_set_new(names->by_address, address, json_string(name));
}

char *names_consult(struct names *names, const struct bundle *bundle, const struct report *report)
{
    const struct stand_in *stand_in = stand_in_at(bundle, &report->event.address);
    if (stand_in == NULL)
        return NULL;
    char address[INET6_ADDRSTRLEN];
    address_format(&report->event.address, address, sizeof(address));
    if (report->event.kind == EVENT_LOOKUP && stand_in->kind == HOST_WILDCARD)
        learn(names, address, report->text);
    if (report->event.kind != EVENT_CONNECT || report->text[0] != '\0')
        return NULL;

    const char *known = json_string_value(json_object_get(names->by_address, address));
    return known != NULL ? format_text("%s", known)
                         : format_text("%s%s", stand_in->kind == HOST_WILDCARD ? "*." : "",
                                       policy_text(&bundle->policy, stand_in->name));
}

/* This file tells the kinds of audit destination apart by their prefixes. */
#include "enforcer/lib/formats/audit_destination.h"

#include <string.h>

#include "enforcer/lib/bundle/policy.h"

#define JOURNAL_SOCKET "/run/systemd/journal/socket"

struct destination destination_parse(const char *spelling)
{
    static const char *const prefixes[] = {[DESTINATION_DESCRIPTOR] = "/dev/fd/",
                                           [DESTINATION_PIPE] = "pipe:",
                                           [DESTINATION_SOCKET] = "unix:",
                                           [DESTINATION_SYSLOG] = "syslog:",
                                           [DESTINATION_JOURNAL] = "journal:"};
    for (size_t kind = DESTINATION_DESCRIPTOR; kind < COUNT_OF(prefixes); kind++) {
        if (strncmp(spelling, prefixes[kind], strlen(prefixes[kind])) != 0)
            continue;
        const char *rest = spelling + strlen(prefixes[kind]);
        return (struct destination){(enum destination_kind)kind, spelling,
                                    kind == DESTINATION_JOURNAL && *rest == '\0' ? JOURNAL_SOCKET
                                                                                 : rest};
    }
    return (struct destination){DESTINATION_FILE, spelling, spelling};
}

/*
 * This file is the inspector for a site that allows both TLS and plain HTTP. Where one rule says
 * `tls` and another `http`, the client's first byte picks the inspector. It runs in the gate, which
 * has no privilege.
 */
#include <stdlib.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/services/gate/inspect/inspector.h"

enum {
    TLS_FIRST_BYTE = 22
};

struct either {
    struct inspector inspector;
    struct inspector *chosen;
};

static void show_chosen(struct either *either)
{
    struct inspector shown = *either->chosen;
    shown.examine = either->inspector.examine;
    shown.read_server = either->inspector.read_server;
    shown.destroy = either->inspector.destroy;
    either->inspector = shown;
}

static size_t examine(struct inspector *inspector, uint8_t *bytes, size_t size)
{
    struct either *either = (struct either *)inspector;
    if (either->chosen == NULL)
        either->chosen = bytes[0] == TLS_FIRST_BYTE ? tls_inspector(inspector->site)
                                                    : http_inspector(inspector->site);
    either->chosen->accepts_ech = inspector->accepts_ech;
    const size_t cleared = either->chosen->examine(either->chosen, bytes, size);
    show_chosen(either);
    return cleared;
}

static void read_server(struct inspector *inspector, const uint8_t *bytes, size_t size)
{
    struct either *either = (struct either *)inspector;
    either->chosen->read_server(either->chosen, bytes, size);
    show_chosen(either);
}

static void destroy(struct inspector *inspector)
{
    struct either *either = (struct either *)inspector;
    if (either->chosen != NULL)
        either->chosen->destroy(either->chosen);
    free(either);
}

struct inspector *either_inspector(const struct site *site)
{
    struct either *either = allocate(sizeof(*either));
    either->inspector = (struct inspector){.examine = examine,
                                           .read_server = read_server,
                                           .destroy = destroy,
                                           .site = site,
                                           .protocol = PROTOCOL_TLS};
    return &either->inspector;
}

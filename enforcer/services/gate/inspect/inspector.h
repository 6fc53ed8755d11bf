/*
 * An inspector reads what the client sends and clears it, piece by piece, to go to the server.
 * Nothing is sent, and no name is resolved, before it has cleared something. It does no I/O. It
 * runs in the gate, which has no privilege.
 */
#pragma once

#include "enforcer/services/gate/decide/site.h"

struct inspector {
    /*
     * Gets the bytes not yet cleared, and returns how many of them now are. It may change those.
     * The others are offered again, with whatever has arrived since.
     */
    size_t (*examine)(struct inspector *inspector, uint8_t *bytes, size_t size);
    /* Gets the server's bytes for as long as `awaits_server` is set. */
    void (*read_server)(struct inspector *inspector, const uint8_t *bytes, size_t size);
    void (*destroy)(struct inspector *inspector);

    const struct site *site; /* must outlive the inspector */
    enum protocol protocol;
    bool accepts_ech; /* set by the owner: a TLS hello may have an encrypted part */
    bool saw_ech;     /* the first hello had one */
    bool awaits_server;
    bool finished;               /* all further bytes are cleared */
    enum cause refusal;          /* once set, the connection must end */
    const char *detail;          /* of the refusal: a static phrase, or NULL */
    char claimed[HOST_TEXT_MAX]; /* the name that was refused, cut to fit */
};

struct inspector *tls_inspector(const struct site *site);
struct inspector *http_inspector(const struct site *site);
struct inspector *either_inspector(const struct site *site);

/* For inspectors: refuses with CAUSE_WRONG_NAME and returns false, unless `text` names the site. */
bool inspector_check_claim(struct inspector *inspector, const char *text, size_t size);

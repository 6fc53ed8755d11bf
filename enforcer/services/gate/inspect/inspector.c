/*
 * This file checks a name that the client claims against the site, for every inspector. It runs in
 * the gate, which has no privilege.
 */
#include "enforcer/services/gate/inspect/inspector.h"

#include <string.h>
#include <sys/param.h>

bool inspector_check_claim(struct inspector *inspector, const char *text, size_t size)
{
    struct authority claim;
    if (authority_read(text, size, &claim) && site_is_called(inspector->site, &claim))
        return true;

    /* A NUL would cut the report short, and could make the claim look like the allowed name. */
    const size_t kept = MIN(size, sizeof(inspector->claimed) - 1);
    for (size_t i = 0; i < kept; i++)
        inspector->claimed[i] = (char)(text[i] == '\0' ? '?' : text[i]);
    inspector->claimed[kept] = '\0';
    inspector->refusal = CAUSE_WRONG_NAME;
    return false;
}

/* Rules that the language has and the enforcer does not yet enforce. They must never compile. */
#include "compiler/resolve/resolver.h"

#include <string.h>

/* Each entry is the words that start a rule: "secret", or "limit disk-io". NULL ends the list. */
static const char *const unenforced[] = {
    NULL,
};

void refuse_unenforced(struct resolver *resolver, struct span span, const char *spelling)
{
    for (const char *const *start = unenforced; *start != NULL; start++)
        if (has_prefix(spelling, *start) && strchr(" ", spelling[strlen(*start)]) != NULL)
            ERROR_AT(resolver->diagnostics, span,
                     "remove the rule: Ambit accepts only what it enforces",
                     "`%s` is not enforced by this release", *start);
}

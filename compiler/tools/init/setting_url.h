/* This is a URL from the user's settings, made fit for a policy. */
#pragma once

#include "compiler/front/values/host_target.h"
#include "compiler/tools/init/outline.h"

struct setting_url {
    struct target target;
    const char *origin; /* the scheme, the host and any port */
    const char *url;    /* with no user, password or query; NULL if its path may hold a token */
    bool has_login;     /* the setting had a user, a password or a query */
    bool can_inspect;   /* `request` and `secret` rules can name it */
    const char *option; /* " private" if its name resolves to a private address, or else "" */
};

/* Returns false if the text is no HTTP or HTTPS URL that a rule could grant. */
bool setting_url_parse(struct arena *arena, const char *text, struct setting_url *parsed);

/*
 * This module reads the certificate authorities that the host and the launcher trust. The gate
 * verifies servers with them, and the planner puts them in the sandbox. The planner and the
 * `prepare` service call it, with the caller's rights over files.
 */
#pragma once

#include "enforcer/lib/bundle/rules.h"

/* Where distributions keep their bundle. NULL ends the list. */
extern const char *const authority_bundles[];

/* A variable that tells some program where its authorities are. */
struct trust_variable {
    const char *name;
    bool adds;   /* to the program's own list, which it otherwise replaces */
    bool always; /* the launcher's value counts even without an `env` rule */
};
enum {
    TRUST_VARIABLES = 9
};
extern const struct trust_variable trust_variables[TRUST_VARIABLES];

/* The policy's `env` or `setenv` rule for the variable, or NULL. */
const struct variable *trust_variable_rule(const struct policy *policy,
                                           const struct trust_variable *variable);
/* The path that the launcher gives in the variable, if that counts under this policy; or NULL. */
const char *trust_variable_path(const struct policy *policy, const struct trust_variable *variable);

/* The system's bundle as it is, or else the certificates of its hashed directory. On the heap. */
char *authorities_of_system(void);

/*
 * The certificates of a regular file or a hashed directory as clean PEM, on the heap. All else in
 * the file, such as a private key, is left out. If there are none, it sets `*fault` to the cause.
 */
char *authorities_at(const char *path, const char **fault);

struct certificate {
    uint8_t *der; /* on the heap */
    size_t size;
    bool has_trust_settings; /* OpenSSL's `TRUSTED CERTIFICATE`, which other programs cannot read */
};

/* Takes the next sound certificate out of PEM text. Returns false at the end. */
bool certificate_next(const char **text, struct certificate *certificate);
/* Both are on the heap. The first is one line. */
char *certificate_base64(const struct certificate *certificate);
char *certificate_pem(const struct certificate *certificate);

/* Adds `more` to the end of a text on the heap, on a line of its own. */
void pem_append(char **text, const char *more);

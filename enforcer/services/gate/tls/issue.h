/*
 * This module makes a run's certificate authority. The inspected names are all known, so it signs
 * one certificate for them, and its key is destroyed before the workload starts. The gate calls it
 * as it starts, without privilege.
 */
#pragma once

#include "enforcer/lib/bundle/rules.h"

/* Texts in PEM, on the heap. */
struct issued {
    char *authority;   /* what the sandbox trusts */
    char *certificate; /* what the gate shows it */
    char *key;         /* of `certificate` */
};

/* Needs `openssl_load`. Ends the process if it fails. */
struct issued issue_certificates(const struct policy *policy);

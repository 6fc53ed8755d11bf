/*
 * This file prepares the inspection of hosts: it issues the run's certificate and stand-ins before
 * the workload starts, and loads them in the later gate (see gate_start.h). The gate calls it as it
 * starts, without privilege.
 */
#include "enforcer/services/gate/start/start.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/gate_start.h"
#include "enforcer/services/gate/tls/contexts.h"
#include "enforcer/services/gate/tls/issue.h"

static void add_setting(const char *key, const char *value)
{
    FREEING char *const setting = format_text("%s=%s", key, value);
    must(write_all(GATE_FD_SETTINGS, setting, strlen(setting) + 1), "write the settings");
}

static void publish(const char *text)
{
    must(write_all(STDOUT_FILENO, text, strlen(text)), "pass the run's certificate on");
}

static void add_stand_in(const struct gate_secret *secret)
{
    uint8_t random[16];
    char digits[2 * sizeof(random) + 1];
    randombytes_buf(random, sizeof(random));
    sodium_bin2hex(digits, sizeof(digits), random, sizeof(random));
    FREEING char *const fresh = format_text(GATE_STAND_IN_PREFIX "%s", digits);
    FREEING char *const pair =
        format_text("%s=%s", secret->variable, secret->stand_in != NULL ? secret->stand_in : fresh);
    add_setting("stand-in", pair);
    publish(pair);
    publish("\n");
}

void start_prepare_inspection(const struct gate *gate)
{
    openssl_load();
    const struct issued issued = issue_certificates(&gate->bundle.policy);
    add_setting("certificate", issued.certificate);
    add_setting("key", issued.key);
    FOR_EACH(secret, gate->secrets)
        add_stand_in(secret);
    publish("\n");
    publish(issued.authority);
    free(issued.authority);
    free(issued.certificate);
    free(issued.key);
}

static bool has_secret(const struct gate *gate, const char *variable)
{
    FOR_EACH(secret, gate->secrets)
        if (strcmp(secret->variable, variable) == 0)
            return secret->stand_in != NULL;
    return false;
}

void start_inspection(const struct gate *gate)
{
    const struct policy *policy = &gate->bundle.policy;
    if (gate->certificate == NULL || gate->key == NULL || gate->trusted == NULL)
        fail("the settings lack the run's certificate");
    FOR_EACH(rule, policy->secrets)
        if (!has_secret(gate, policy_text(policy, rule->variable)))
            fail_rule(policy, rule->origin, "the settings lack this secret");
    /* The supervisor keeps the file open, and has no further use for what it holds. */
    must(ftruncate(GATE_FD_SETTINGS, 0), "erase the settings");
    openssl_load();
    contexts_start(gate->certificate, gate->key, gate->trusted);
}

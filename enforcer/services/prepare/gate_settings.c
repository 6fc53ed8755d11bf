/*
 * This file reads and checks the secrets and the trusted authorities, and writes the gate's
 * settings. The `prepare` service calls it with the caller's rights.
 */
#include "enforcer/services/prepare/gate_settings.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/gate_start.h"
#include "enforcer/lib/formats/state/folder.h"
#include "enforcer/lib/host/authorities.h"
#include "enforcer/lib/host/ports.h"
#include "enforcer/lib/match/http_rules.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t\r\n"

enum {
    SECRET_MAX = 16 << 10,
    DISTINCTIVE_MIN = 8 /* a shorter value occurs in other text by chance */
};

static void add(int file, const char *setting)
{
    must(write_all(file, setting, strlen(setting) + 1), "write the gate's settings");
}

static bool assigns(const char *word, const char *name)
{
    return strncmp(word, name, strlen(name)) == 0 && word[strlen(name)] == '=';
}

/* Whatever was typed in place of NAME=FILE may be the secret itself, so it is never shown. */
static void check_option(const struct policy *policy, const char *option)
{
    const char *sign = strchr(option, '=');
    if (sign == NULL || sign == option || sign[1] == '\0' || sign[1] == '=')
        fail("--secret takes NAME=FILE");
    FOR_EACH(rule, policy->secrets)
        if (assigns(option, policy_text(policy, rule->variable)))
            return;
    fail("--secret %.*s: the policy has no `secret` of that name", (int)(sign - option), option);
}

static const char *file_given(const struct options *options, const char *name)
{
    const char *path = NULL;
    FOR_EACH(option, options->secrets) {
        if (!assigns(*option, name))
            continue;
        if (path != NULL)
            fail("--secret %s is given twice", name);
        path = *option + strlen(name) + 1;
    }
    return path;
}

/* The planner hides the file under the name that was given, so it must have no other. */
static void check_hideable(int file, const char *name, const char *path)
{
    struct stat status;
    must(fstat(file, &status), "examine a secret's file");
    if (!S_ISREG(status.st_mode))
        return;
    for (int stream = 0; stream <= STDERR_FILENO; stream++) {
        struct stat other;
        if (fstat(stream, &other) == 0 && other.st_dev == status.st_dev &&
            other.st_ino == status.st_ino)
            fail("--secret %s: its file is a standard stream, which the workload gets too", name);
    }
    if (status.st_nlink > 1)
        fail("--secret %s: its file has a second hard link, which could not be hidden", name);
    const struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_MAGICLINKS};
    CLOSING const int by_name = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
    if (status.st_nlink > 0 && by_name < 0)
        fail("--secret %s: give the file's own path, so that it can be hidden", name);
}

static char *read_file(const char *name, const char *path, size_t *size)
{
    CLOSING const int file = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    char *bytes = file >= 0 ? read_all(file, SECRET_MAX, size) : NULL;
    if (bytes == NULL && errno == EFBIG)
        fail("--secret %s: its file is longer than %d bytes", name, SECRET_MAX);
    if (bytes == NULL)
        fail("--secret %s: cannot read its file: %m", name);
    check_hideable(file, name, path);
    return bytes;
}

/* Takes off what an editor or `echo` adds. Returns why the rest cannot be a header's value. */
static const char *trim(char *value, size_t size)
{
    const size_t mark =
        strncmp(value, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0 ? strlen(BYTE_ORDER_MARK) : 0;
    const size_t start = mark + strspn(value + mark, BLANKS);
    while (size > start && value[size - 1] != '\0' && strchr(BLANKS, value[size - 1]) != NULL)
        size--;
    size -= start;
    memmove(value, value + start, size);
    value[size] = '\0';
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)value[i] < ' ' || value[i] == '\x7f')
            return "has a second line or a control character, which no header can carry";
    if (size > SECRET_MAX)
        return "is too long for a header";
    return size == 0 ? "is empty" : NULL;
}

static char *read_value(const struct launch *launch, const struct secret_rule *rule)
{
    const struct policy *policy = &launch->bundle.policy;
    const char *name = policy_text(policy, rule->variable);
    const char *path = file_given(&launch->options, name);
    /* A probe asks the kernel, and sends no request. */
    const char *variable = launch->options.probe ? "none" : getenv(name);
    if (path == NULL && variable == NULL)
        fail_rule(policy, rule->origin,
                  "the secret is missing; pass --secret %s=FILE, or set $%s%s", name, name,
                  launch->privileged && launch->caller.uid != 0 ? " and have sudo keep it" : "");
    size_t size = path != NULL ? 0 : strlen(variable);
    char *value = path != NULL ? read_file(name, path, &size) : format_text("%s", variable);
    const char *fault = trim(value, size);
    if (fault != NULL)
        fail_rule(policy, rule->origin, "the secret %s", fault);
    return value;
}

/* A launch script that also hands the value in would undo the rule, and nobody would notice. */
static void check_kept_out(const struct launch *launch, const struct secret_rule *rule,
                           const char *value)
{
    const struct policy *policy = &launch->bundle.policy;
    if (strlen(value) < DISTINCTIVE_MIN)
        return;
    for (char *const *word = launch->options.command; word != NULL && *word != NULL; word++)
        if (strstr(*word, value) != NULL)
            fail_rule(policy, rule->origin,
                      "the command holds the secret itself; let the sandbox expand $%s",
                      policy_text(policy, rule->variable));
    FOR_EACH(variable, policy->variables) {
        const char *name = policy_text(policy, variable->name);
        const char *passed = variable->kind == VARIABLE_PASS ? getenv(name) : NULL;
        if (passed != NULL && strstr(passed, value) != NULL)
            fail_rule(policy, rule->origin, "$%s holds the secret too, and `env` passes it in",
                      name);
    }
}

static bool is_first_of_its_name(const struct policy *policy, const struct secret_rule *rule)
{
    for (const struct secret_rule *other = policy->secrets.items; other < rule; other++)
        if (strcmp(policy_text(policy, other->variable), policy_text(policy, rule->variable)) == 0)
            return false;
    return true;
}

static char *read_bundle(void)
{
    const char *chosen = getenv("SSL_CERT_FILE");
    if (chosen == NULL || *chosen == '\0')
        return authorities_of_system();
    char *text = read_text_at(AT_FDCWD, chosen);
    if (text == NULL)
        fail("cannot read SSL_CERT_FILE, %s: %m", chosen);
    if (strstr(text, "CERTIFICATE-----") == NULL)
        fail("SSL_CERT_FILE, %s, holds no certificate in PEM", chosen);
    return text;
}

/*
 * They are read now, so that a workload that can write the files gains nothing by it. The planner
 * tells the user of a file that is of no use.
 */
static char *read_trusted(const struct policy *policy)
{
    FREEING char *const bundle = read_bundle();
    char *trusted = allocate(1);
    for (size_t i = 0; i < TRUST_VARIABLES; i++) {
        const char *path = trust_variable_path(policy, &trust_variables[i]);
        const char *fault = NULL;
        FREEING char *const more = path != NULL ? authorities_at(path, &fault) : NULL;
        if (more != NULL)
            pem_append(&trusted, more);
    }
    pem_append(&trusted, bundle); /* last, since the gate stops reading at a damaged block */
    return trusted;
}

/* A program may store its key, so the runs that share a state folder share their stand-ins. */
static void add_lasting_stand_in(const struct launch *launch, int state, const char *name, int file)
{
    FREEING char *const path = state_folder_path(launch);
    FREEING char *const digits = state_stand_in(state, path, name);
    FREEING char *const setting =
        format_text("stand-in=%s=" GATE_STAND_IN_PREFIX "%s", name, digits);
    add(file, setting);
}

void gate_settings_write(const struct launch *launch, int state, int file)
{
    const struct options *options = &launch->options;
    const struct policy *policy = &launch->bundle.policy;
    FOR_EACH(option, options->secrets)
        check_option(policy, *option);
    FOR_EACH(rule, policy->secrets) {
        if (!is_first_of_its_name(policy, rule))
            continue;
        FREEING char *const value = read_value(launch, rule);
        check_kept_out(launch, rule, value);
        FREEING char *const setting =
            format_text("secret=%s=%s", policy_text(policy, rule->variable), value);
        add(file, setting);
        if (state >= 0)
            add_lasting_stand_in(launch, state, policy_text(policy, rule->variable), file);
    }
    if (options->proxy != NULL) {
        FREEING char *const setting = format_text("proxy=%s", options->proxy);
        add(file, setting);
    }
    const port_mapping_list mappings = port_mappings(launch);
    FOR_EACH(mapping, mappings) {
        FREEING char *const setting = format_text("port=%u=%u", mapping->inside, mapping->host);
        add(file, setting);
    }
    free(mappings.items);
    if (policy_inspects(policy)) {
        FREEING char *const trusted = read_trusted(policy);
        FREEING char *const setting = format_text("trusted=%s", trusted);
        add(file, setting);
    }
    if (options->audit == NULL && !options->trace)
        add(file, "unrecorded=");
}

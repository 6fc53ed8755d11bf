#include "enforcer/helper/plan/inspection.h"

#include <string.h>
#include <sys/stat.h>

#include "enforcer/bundle/landlock.h"
#include "enforcer/helper/authorities.h"
#include "enforcer/helper/plan/pool.h"

/* /dev is the one directory that is the sandbox's own whatever the policy grants. */
#define AUTHORITY_FILE "/dev/ambit/ca.pem"
#define BUNDLE_FILE "/dev/ambit/ca-bundle.pem"

static const char *const trust_variables[TRUST_VARIABLES][2] = {
    {"SSL_CERT_FILE", BUNDLE_FILE},
    {"CURL_CA_BUNDLE", BUNDLE_FILE},
    {"REQUESTS_CA_BUNDLE", BUNDLE_FILE},
    {"GIT_SSL_CAINFO", BUNDLE_FILE},
    {"PIP_CERT", BUNDLE_FILE},
    {"AWS_CA_BUNDLE", BUNDLE_FILE},
    {"CARGO_HTTP_CAINFO", BUNDLE_FILE},
    /* These add to the program's own list. */
    {"NODE_EXTRA_CA_CERTS", AUTHORITY_FILE},
    {"DENO_CERT", AUTHORITY_FILE},
};

static bool names_a_descriptor(const struct place *place)
{
    for (const struct link *link = place->links; link != NULL; link = link->earlier)
        if (path_within(link->path, "/proc"))
            return true;
    return false;
}

static origin_id origin_of(const struct policy *policy, const char *option)
{
    FOR_EACH(rule, policy->secrets) {
        const char *name = policy_text(policy, rule->variable);
        if (strncmp(option, name, strlen(name)) == 0 && option[strlen(name)] == '=')
            return rule->origin;
    }
    return ORIGIN_BASELINE;
}

void inspection_hide_secrets(struct expansion *expansion)
{
    const struct launch *launch = expansion->roots->launch;
    FOR_EACH(option, launch->options.secrets) {
        const struct place place = roots_walk_argument(expansion->roots, strchr(*option, '=') + 1);
        const struct mount_entry entry = {.origin = origin_of(&launch->bundle.policy, *option),
                                          .kind = PATH_HIDE};
        if (!names_a_descriptor(&place) && !S_ISCHR(place.mode))
            *PUSH(expansion->candidates) = (struct candidate){entry, place};
    }
}

static struct grant generated(const char *path, const char *text, mode_t on_host)
{
    return (struct grant){.path = path,
                          .entry = {.kind = MOUNT_GENERATED, .access = RIGHT_READ_FILE},
                          .text = text,
                          .mode = on_host};
}

static bool lists(const grant_list *files, const char *path)
{
    FOR_EACH(file, *files)
        if (strcmp(file->path, path) == 0)
            return true;
    return false;
}

grant_list inspection_files(const struct view *view)
{
    const char *issued = view->roots.launch->issued;
    const char *start = issued == NULL ? NULL : strstr(issued, "-----BEGIN");
    grant_list files = {0};
    if (start == NULL)
        return files;
    FREEING char *const hosts = authorities_read();
    FREEING char *const joined = format_text("%s%s", start, hosts);
    const char *bundle = pool_text(joined);
    *PUSH(files) = generated(AUTHORITY_FILE, pool_text(start), 0);
    *PUSH(files) = generated(BUNDLE_FILE, bundle, 0);
    for (const char *const *path = authority_bundles; *path != NULL; path++) {
        const struct place place = walk(NULL, *path);
        if (place.error == 0 && S_ISREG(place.mode) && !lists(&files, place.path) &&
            match_path(&view->grants, place.path).readable)
            *PUSH(files) = generated(place.path, bundle, S_IFREG);
    }
    return files;
}

void inspection_variables(const struct launch *launch, void *environment,
                          void (*set)(void *environment, const char *name, const char *value))
{
    if (launch->issued == NULL || *launch->issued == '\0')
        return;
    for (size_t i = 0; i < TRUST_VARIABLES; i++)
        set(environment, trust_variables[i][0], trust_variables[i][1]);
    FREEING char *const copy = format_text("%s", launch->issued);
    char *rest = copy;
    for (size_t i = 0; i < launch->bundle.policy.secrets.count && rest != NULL && *rest != '\n';
         i++) {
        char *value = strsep(&rest, "\n");
        const char *name = strsep(&value, "=");
        if (value != NULL)
            set(environment, name, value);
    }
}

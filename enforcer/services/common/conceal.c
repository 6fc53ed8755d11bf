/*
 * This file replaces secret values in an event's text with labels, before it is recorded. The
 * monitor and the audit service call it, without privilege.
 */
#include "enforcer/services/common/conceal.h"

#include <stdio.h>
#include <stdlib.h>

#include "enforcer/lib/base/fail.h"

/* Shorter values are settings such as `1` or `C.UTF-8`, which occur by chance. */
enum {
    SHORTEST_VALUE = 8
};

/*
 * The workload does not know this password, and a label in the middle of a text that can be guessed
 * would spell it out. So a short one is replaced only within `USER:PASSWORD@`, and a long one takes
 * its whole string with it.
 */
static void add_proxy_password(secret_list *secrets, const char *url)
{
    static const char label[] = "[proxy password]";
    const char *scheme_end = strstr(url, "://");
    const char *user = scheme_end == NULL ? url : scheme_end + strlen("://");
    const char *colon = strchr(user, ':');
    const char *at = strrchr(url, '@');
    if (colon == NULL || at == NULL || colon + 1 >= at)
        return;
    const size_t length = (size_t)(at - colon - 1);
    if (length >= SHORTEST_VALUE)
        *PUSH(*secrets) = (struct secret){
            .value = colon + 1, .length = length, .label = label, .takes_string = true};
    else
        *PUSH(*secrets) =
            (struct secret){.value = user,
                            .length = (size_t)(at + 1 - user),
                            .label = format_text("%.*s:%s@", (int)(colon - user), user, label)};
}

static int longest_first(const void *left, const void *right)
{
    const size_t lengths[] = {((const struct secret *)left)->length,
                              ((const struct secret *)right)->length};
    return (lengths[0] < lengths[1]) - (lengths[0] > lengths[1]);
}

secret_list secrets_collect(const struct launch *launch)
{
    const struct policy *policy = &launch->bundle.policy;
    secret_list secrets = {0};
    FOR_EACH(variable, policy->variables) {
        const char *name = policy_text(policy, variable->name);
        const char *value = variable->kind == VARIABLE_PASS ? getenv(name) : NULL;
        if (value != NULL && strlen(value) >= SHORTEST_VALUE)
            *PUSH(secrets) = (struct secret){.value = value,
                                             .length = strlen(value),
                                             .label = format_text("[$%s]", name),
                                             .is_known = true};
    }
    if (launch->options.proxy != NULL)
        add_proxy_password(&secrets, launch->options.proxy);
    if (secrets.count > 1)
        qsort(secrets.items, secrets.count, sizeof(*secrets.items), longest_first);
    return secrets;
}

/* Text that was cut may end in the first part of a secret. Returns the bytes matched, or 0. */
static size_t match(const struct secret *secret, const struct report *report, size_t at)
{
    const char *text = report->text + at;
    if (secret->takes_string) {
        const size_t size = at == 0 || text[-1] == '\0' ? strlen(text) : 0;
        return memmem(text, size, secret->value, secret->length) != NULL ? size : 0;
    }
    if (*text != secret->value[0])
        return 0;
    const bool ends_here =
        secret->is_known && report->event.count > 0 && report->size - at <= secret->length;
    const size_t length = ends_here ? report->size - at - 1 : secret->length;
    return strncmp(text, secret->value, length) == 0 ? length : 0;
}

/* Copies one byte, or one label. Returns how much of the text that stands for. */
static size_t copy_next(const secret_list *secrets, const struct report *report, size_t at,
                        FILE *out)
{
    FOR_EACH(secret, *secrets) {
        const size_t length = match(secret, report, at);
        if (length > 0) {
            (void)fputs(secret->label, out);
            return length;
        }
    }
    (void)fputc_unlocked(report->text[at], out);
    return 1;
}

char *secrets_conceal(const secret_list *secrets, struct report *report)
{
    char *copy = NULL;
    size_t size = 0;
    if (secrets->count == 0)
        return NULL;
    FILE *out = open_memstream(&copy, &size);
    for (size_t at = 0; out != NULL && at < report->size;)
        at += copy_next(secrets, report, at, out);
    if (out == NULL || fclose(out) != 0)
        fail("cannot make an audit record: %m");
    report->text = copy;
    report->size = size;
    return copy;
}

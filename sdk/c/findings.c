/* This file copies the monitor's words for a call's outcome, within a bound. */
#include "sdk/c/findings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_FINDINGS = 256 /* more than the monitor sends */
};

static bool add_line(struct findings *findings, const char *line)
{
    static const char speaker[] = "ambit-run: ";
    line += strncmp(line, speaker, strlen(speaker)) == 0 ? strlen(speaker) : 0;
    const char *before = findings->message;
    char *longer = NULL;
    if (asprintf(&longer, "%s%s%.*s", before == NULL ? "" : before, before == NULL ? "" : "\n",
                 (int)strcspn(line, "\n"), line) < 0)
        return false;
    free(findings->message);
    findings->message = longer;
    return true;
}

/* The rule lies in the same block as the text. */
static bool add_refusal(struct findings *findings, const char *line, const char *rule)
{
    struct ambit_refusal *longer =
        reallocarray(findings->refusals, findings->refusal_count + 1, sizeof(*longer));
    if (longer == NULL)
        return false;
    findings->refusals = longer;
    char *text = malloc(strlen(line) + strlen(rule) + 2);
    if (text == NULL)
        return false;
    const char *copy = memcpy(stpcpy(text, line) + 1, rule, strlen(rule) + 1);
    longer[findings->refusal_count++] = (struct ambit_refusal){text, *rule == '\0' ? NULL : copy};
    return true;
}

void findings_add(struct findings *findings, const struct join_message *message)
{
    if (findings->count++ >= MOST_FINDINGS)
        return;
    if (message->kind == JOIN_LIMIT) {
        free(findings->limit);
        findings->limit = strdup(message->detail);
        findings->is_incomplete |= findings->limit == NULL;
    }
    findings->is_incomplete |= message->kind == JOIN_REFUSAL
                                   ? !add_refusal(findings, message->line, message->detail)
                                   : !add_line(findings, message->line);
}

void findings_free(const struct findings *findings)
{
    for (size_t i = 0; i < findings->refusal_count; i++)
        free((char *)findings->refusals[i].text);
    free(findings->refusals);
    free(findings->limit);
    free(findings->message);
}

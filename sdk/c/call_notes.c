/* This file copies the monitor's words for a call's outcome, within a bound. */
#include "sdk/c/call_notes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_NOTES = 256 /* more than the monitor sends */
};

static bool add_line(struct call_notes *notes, const char *line)
{
    static const char speaker[] = "ambit-run: ";
    line += strncmp(line, speaker, strlen(speaker)) == 0 ? strlen(speaker) : 0;
    const char *before = notes->message;
    char *longer = NULL;
    if (asprintf(&longer, "%s%s%.*s", before == NULL ? "" : before, before == NULL ? "" : "\n",
                 (int)strcspn(line, "\n"), line) < 0)
        return false;
    free(notes->message);
    notes->message = longer;
    return true;
}

/* The rule lies in the same block as the text. */
static bool add_refusal(struct call_notes *notes, const char *line, const char *rule)
{
    for (size_t i = 0; i < notes->refusal_count; i++)
        if (strcmp(notes->refusals[i].text, line) == 0)
            return true;
    struct ambit_refusal *longer =
        reallocarray(notes->refusals, notes->refusal_count + 1, sizeof(*longer));
    if (longer == NULL)
        return false;
    notes->refusals = longer;
    char *text = malloc(strlen(line) + strlen(rule) + 2);
    if (text == NULL)
        return false;
    const char *copy = memcpy(stpcpy(text, line) + 1, rule, strlen(rule) + 1);
    longer[notes->refusal_count++] = (struct ambit_refusal){text, *rule == '\0' ? NULL : copy};
    return true;
}

void call_notes_add(struct call_notes *notes, const struct join_message *message)
{
    if (notes->count++ >= MOST_NOTES)
        return;
    if (message->kind == JOIN_LIMIT) {
        free(notes->limit);
        notes->limit = strdup(message->detail);
        notes->is_incomplete |= notes->limit == NULL;
    }
    notes->is_incomplete |= message->kind == JOIN_REFUSAL
                                ? !add_refusal(notes, message->line, message->detail)
                                : !add_line(notes, message->line);
}

void call_notes_free(const struct call_notes *notes)
{
    for (size_t i = 0; i < notes->refusal_count; i++)
        free((char *)notes->refusals[i].text);
    free(notes->refusals);
    free(notes->limit);
    free(notes->message);
}

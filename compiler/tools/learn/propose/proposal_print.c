/* This file prints the proposed rules in groups, with their comments and the notes. */
#include "compiler/tools/learn/propose/proposal_print.h"

#include <string.h>

#include "compiler/base/text.h"
#include "compiler/tools/learn/propose/format_word.h"

enum {
    LIST_WIDTH = 88
};

/* In the order of the file. */
static const struct kind {
    const char *keyword;
    bool starts_paragraph;
    bool takes_list;
} kinds[] = {
    {"use", false, true},     {"param", true, false},  {"write", false, true},
    {"protect", false, true}, {"hide", false, true},   {"scratch", false, true},
    {"read", false, true},    {"device", false, true}, {"socket", false, true},
    {"path", true, false},    {"run", false, true},    {"load", false, true},
    {"connect", true, false}, {"syscall", true, true}, {"limit", true, false},
};

static void add_comment(struct buffer *text, const char *lead, const char *comment)
{
    buffer_add(text,
               arena_format(text->arena, "%s%s\n", lead, format_comment(text->arena, comment)));
}

static bool share_a_line(const struct proposed *a, const struct proposed *b)
{
    const bool same_options = a->options == NULL || b->options == NULL
                                  ? a->options == b->options
                                  : strcmp(a->options, b->options) == 0;
    return strcmp(a->keyword, b->keyword) == 0 && same_options && a->comment == NULL &&
           b->comment == NULL;
}

/* Prints the rule at `first`, and with it the later ones that fit on its line. */
static void add_line(struct buffer *text, const struct proposal *proposal, const struct kind *kind,
                     size_t first, bool *printed)
{
    const struct proposed *rule = &proposal->rules.items[first];
    if (rule->comment != NULL)
        add_comment(text, "# ", rule->comment);
    const char *line = arena_format(text->arena, "%s %s", rule->keyword, rule->word);
    for (size_t i = first + 1; kind->takes_list && i < proposal->rules.count; i++) {
        const struct proposed *other = &proposal->rules.items[i];
        if (printed[i] || !share_a_line(rule, other) ||
            strlen(line) + strlen(other->word) > LIST_WIDTH)
            continue;
        line = arena_format(text->arena, "%s, %s", line, other->word);
        printed[i] = true;
    }
    buffer_add(text, line);
    if (rule->options != NULL)
        buffer_add(text, arena_format(text->arena, " %s", rule->options));
    buffer_add(text, "\n");
}

const char *print_rules(const struct proposal *proposal)
{
    struct buffer text = {.arena = proposal->arena};
    bool *printed = arena_alloc(proposal->arena, proposal->rules.count + 1, sizeof(*printed));
    bool gap_due = false;
    buffer_add(&text, "ambit 1\n");
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        gap_due |= kind->starts_paragraph;
        for (size_t i = 0; i < proposal->rules.count; i++) {
            if (printed[i] || strcmp(proposal->rules.items[i].keyword, kind->keyword) != 0)
                continue;
            buffer_add(&text, gap_due ? "\n" : "");
            gap_due = false;
            add_line(&text, proposal, kind, i, printed);
        }
    }
    return buffer_text(&text);
}

const char *print_policy(const struct proposal *proposal, const char *command)
{
    struct buffer text = {.arena = proposal->arena};
    add_comment(&text, "# Learned from one unconfined run of ", command);
    buffer_add(&text,
               "# Review each rule. Variables cannot be watched: add `env` for those it needs.\n");
    if (proposal->record->status != 0)
        buffer_add(&text,
                   arena_format(text.arena,
                                "# That run ended with status %d, so rules may be missing.\n",
                                proposal->record->status));
    buffer_add(&text, print_rules(proposal));
    if (proposal->notes.count > 0)
        buffer_add(&text, "\n# Seen, but not covered by these rules:\n");
    FOR_EACH(note, proposal->notes)
        add_comment(&text, "# - ", *note);
    return buffer_text(&text);
}

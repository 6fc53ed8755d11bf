/*
 * For each old guard, this file looks for arguments that it stops and that the new guards on that
 * command let by. Each attempt is as general as can be: a guard that stops it stops all arguments
 * of its shape.
 */
#include <string.h>

#include "compiler/base/text.h"
#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/review/diff/pass.h"
#include "enforcer/lib/match/guard.h"

enum {
    MOST_ATTEMPTS = 10000 /* for one guard; several `only` guards multiply their alternatives */
};

typedef TABLE(struct guard) guard_table;

struct trial {
    struct pass *pass;
    const struct guard *old;
    guard_table new;
    bool general; /* else the words are tried as they are spelt, which reads better */
    size_t attempts;
    phrase found;
};

/* Takes the words up to the end of the list or of one alternative. */
static phrase take_words(struct arena *arena, const char **list)
{
    phrase words = {0};
    for (size_t length; (length = strcspn(*list, "\n")) > 0;) {
        *APPEND(arena, words) = arena_copy(arena, *list, length);
        *list += length + ((*list)[length] == '\n');
    }
    *list += **list == '\n';
    return words;
}

/* No guard's word can hold a `*` but at its end, so a word left with one is the most general. */
static const char *instance_of(const struct trial *trial, const char *word)
{
    const bool cut = !trial->general && strlen(word) > 1 && has_suffix(word, "*");
    return cut ? arena_copy(trial->pass->arena, word, strlen(word) - 1) : word;
}

static bool is_mentioned(const struct trial *trial, char letter)
{
    FOR_EACH(guard, trial->new)
        for (const char *at = policy_text(trial->pass->new, guard->words); *at != '\0'; at++)
            if (*at == '-' && memchr(at, letter, strcspn(at, "\n")) != NULL)
                return true;
    return false;
}

/* Whether the enforcer takes the word for options that may also come one by one. */
static bool is_short_options(struct arena *arena, const char *word)
{
    phrase apart = {0};
    for (const char *letter = word + 1; word[0] == '-' && *letter != '\0'; letter++)
        *APPEND(arena, apart) = arena_format(arena, "-%c*", *letter);
    *APPEND(arena, apart) = NULL;
    const struct policy policy = {.texts = {word, strlen(word) + 1}};
    return !has_suffix(word, "*") &&
           guard_objects(&policy, &(struct guard){.kind = GUARD_DENY}, apart.items);
}

/* `-rf` also stands for `-Qr -Qf`, where Q is a letter that no new guard cares about. */
static void add_trigger(struct trial *trial, phrase *arguments, const char *word)
{
    struct arena *arena = trial->pass->arena;
    if (!trial->general || !is_short_options(arena, word)) {
        *APPEND(arena, *arguments) = instance_of(trial, word);
        return;
    }
    const char *decoy = "QZYXWVUTSRPONMLKJIHGFEDCBA9876543210";
    while (decoy[1] != '\0' && is_mentioned(trial, *decoy))
        decoy++;
    if (is_mentioned(trial, *decoy))
        trial->attempts = MOST_ATTEMPTS;
    for (const char *letter = word + 1; *letter != '\0'; letter++)
        *APPEND(arena, *arguments) = arena_format(arena, "-%c%c", *decoy, *letter);
}

static bool slips_through(struct trial *trial, phrase start)
{
    const struct pass *pass = trial->pass;
    const bool needs_no_word = guard_objects(pass->old, trial->old, (const char *[]){NULL});
    const char *list = needs_no_word ? "" : policy_text(pass->old, trial->old->words);
    const phrase triggers = take_words(pass->arena, &list);
    phrase arguments = {0};
    FOR_EACH(word, start)
        *APPEND(pass->arena, arguments) = instance_of(trial, *word);
    FOR_EACH(word, triggers)
        add_trigger(trial, &arguments, *word);
    *APPEND(pass->arena, arguments) = NULL;

    FOR_EACH(guard, trial->new)
        if ((guard->kind != GUARD_ASK || trial->old->kind == GUARD_ASK) &&
            guard_objects(pass->new, guard, arguments.items))
            return false;
    trial->found = (phrase){arguments.items, arguments.count - 1};
    return guard_objects(pass->old, trial->old, arguments.items);
}

static bool word_covers(const char *word, const char *other)
{
    return has_suffix(word, "*") ? strncmp(word, other, strlen(word) - 1) == 0
                                 : strcmp(word, other) == 0;
}

/* The beginning that fits both, if there is one. */
static bool unify(struct arena *arena, phrase a, phrase b, phrase *both)
{
    for (size_t i = 0; i < a.count || i < b.count; i++) {
        const char *left = i < a.count ? a.items[i] : "*";
        const char *right = i < b.count ? b.items[i] : "*";
        if (!word_covers(left, right) && !word_covers(right, left))
            return false;
        *APPEND(arena, *both) = word_covers(left, right) ? right : left;
    }
    return true;
}

/* Tries each beginning that satisfies `start` and all the `only` guards from `index` on. */
static bool try_beginnings(struct trial *trial, size_t index, phrase start)
{
    struct arena *arena = trial->pass->arena;
    while (index < trial->new.count && trial->new.items[index].kind != GUARD_ONLY)
        index++;
    if (index == trial->new.count)
        return slips_through(trial, start);
    const char *list = policy_text(trial->pass->new, trial->new.items[index].words);
    while (*list != '\0' && trial->attempts++ < MOST_ATTEMPTS) {
        phrase both = {0};
        if (unify(arena, start, take_words(arena, &list), &both) &&
            try_beginnings(trial, index + 1, both))
            return true;
    }
    return false;
}

/* A request shows the difference only if the command may run, and no approver is then asked. */
static bool is_witness(const struct trial *trial, const char *command)
{
    const struct policy *new = trial->pass->new;
    FOR_EACH(guard, trial->new)
        if (guard_objects(new, guard, trial->found.items))
            return false;
    return rule_on_path(new, command, KIND(RUN)) != NULL &&
           rule_on_path(new, command, KIND(DENY_RUN)) == NULL;
}

static void compare_words(struct trial *trial, const char *command, struct finding finding)
{
    struct pass *pass = trial->pass;
    bool slips = try_beginnings(trial, 0, (phrase){0});
    trial->general = !slips;
    slips = slips || try_beginnings(trial, 0, (phrase){0});
    if (slips && is_witness(trial, command)) {
        finding.subject = NULL;
        finding.witness = witness_of(pass->arena, "run", command, NULL);
        FOR_EACH(word, trial->found)
            *APPEND(pass->arena, finding.witness.words) = *word;
    } else if (!slips) {
        finding.effect = EFFECT_UNPROVEN;
        finding.note = "the guards have too many combinations to try";
    }
    if (slips || trial->attempts >= MOST_ATTEMPTS)
        pass_add(pass, finding);
}

static bool keeps_count(const struct guard *old, const struct guard *new)
{
    if (new->kind == GUARD_TOTAL)
        return new->count <= old->count;
    if (new->kind != GUARD_RATE || old->kind != GUARD_RATE)
        return false;
    return uses_within(new->count, new->period, old->period) <= old->count;
}

static void compare_guard(struct pass *pass, const struct guard *old, guard_table new)
{
    const char *command = policy_text(pass->old, old->command);
    const bool counts = old->kind == GUARD_RATE || old->kind == GUARD_TOTAL;
    struct finding finding = {.old_rule = old->origin};
    FOR_EACH(guard, new) {
        const bool same =
            guard->kind == old->kind && text_is_unchanged(pass, old->words, guard->words);
        if (counts ? keeps_count(old, guard) : same)
            return;
        if (guard->kind == old->kind && (counts || old->kind == GUARD_ONLY))
            finding.new_rule = guard->origin;
    }
    finding.subject = arena_format(pass->arena, "the guard on %s", command);
    if (counts)
        pass_add(pass, finding);
    else
        compare_words(&(struct trial){.pass = pass, .old = old, .new = new}, command, finding);
}

/* Both tables are sorted by command. */
void compare_guards(struct pass *pass)
{
    const struct policy *new = pass->new;
    size_t first = 0;
    size_t end = 0;
    FOR_EACH(old, pass->old->guards) {
        const char *command = policy_text(pass->old, old->command);
        while (end < new->guards.count &&
               strcmp(policy_text(new, new->guards.items[end].command), command) <= 0)
            end++;
        while (first < end &&
               strcmp(policy_text(new, new->guards.items[first].command), command) != 0)
            first++;
        compare_guard(pass, old,
                      (guard_table){first < end ? &new->guards.items[first] : NULL, end - first});
    }
}

#include "enforcer/services/monitor/audience.h"

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/note.h"
#include "enforcer/services/common/poller.h"

struct audience audience_open(const struct launch *launch)
{
    return (struct audience){.launch = launch,
                             .poller = launch->options.hold != NULL ? poller_open() : -1};
}

static void tell(const struct explainer *explainer, const char *line)
{
    note_send_line(explainer->channel, line);
}

void audience_admit(struct audience *audience, int connection, bool quiet)
{
    if (!poller_add(audience->poller, connection)) {
        close_owned(&connection);
        return;
    }
    *PUSH(audience->joiners) =
        (struct explainer){.launch = audience->launch,
                           .silent = quiet || audience->launch->options.quiet,
                           .tell = tell,
                           .channel = connection};
}

void audience_explain(struct audience *audience, const struct report *report)
{
    for (size_t i = 0; i < audience->joiners.count; i++)
        explain_event(&audience->joiners.items[i], report);
}

static void name_limit(const struct explainer *joiner, const char *what, enum limit_kind kind)
{
    const struct policy *policy = &joiner->launch->bundle.policy;
    const struct limit *limit = policy_limit(policy, kind);
    char rule[512];
    FREEING char *const line =
        format_text("the %s was ended by %s", what,
                    limit == NULL ? "the memory limit of its holder's cgroup"
                                  : policy_cite(policy, limit->origin, rule, sizeof(rule)));
    tell(joiner, line);
}

static void explain_status(const struct explainer *joiner, int32_t status)
{
    explain_outcome(joiner, &(struct outcome){.status = status});
    if (status == STATUS_SIGNAL + SIGXFSZ &&
        policy_limit(&joiner->launch->bundle.policy, LIMIT_FILE_SIZE) != NULL)
        name_limit(joiner, "command", LIMIT_FILE_SIZE);
    note_send(joiner->channel, NOTE_EXPLAIN, 0, 0, -1);
}

static bool grant_output(const struct explainer *joiner, uint32_t wanted, uint64_t *left)
{
    const uint32_t granted = wanted < *left ? wanted : (uint32_t)*left;
    *left -= granted;
    note_send(joiner->channel, NOTE_OUTPUT, (int32_t)granted, 0, -1);
    return granted < wanted;
}

bool audience_serve(struct audience *audience, uint64_t *output_left)
{
    const int ready = poller_next(audience->poller);
    for (size_t i = 0; i < audience->joiners.count; i++) {
        struct explainer *joiner = &audience->joiners.items[i];
        if (joiner->channel != ready)
            continue;
        const struct note note = note_receive(ready, false);
        close_owned(&note.descriptor);
        if (note.kind == NOTE_OUTPUT)
            return grant_output(joiner, (uint32_t)note.value, output_left);
        if (note.kind == NOTE_EXPLAIN) {
            explain_status(joiner, note.value);
        } else if (note.kind != NOTE_SILENCE) {
            poller_close(audience->poller, ready);
            explainer_free(joiner);
            *joiner = audience->joiners.items[--audience->joiners.count];
        }
        break;
    }
    return false;
}

/* Each gets an equal share of the output that is left, for what is still in its pipes. */
void audience_dismiss(const struct audience *audience, const struct outcome *outcome,
                      uint64_t output_left)
{
    FOR_EACH(joiner, audience->joiners) {
        const uint64_t share = output_left / audience->joiners.count;
        int32_t status = STATUS_FAILURE;
        if (outcome->limit >= 0) {
            status = outcome->status;
            explain_outcome(joiner, outcome);
            name_limit(joiner, "held sandbox", (enum limit_kind)outcome->limit);
        }
        note_send(joiner->channel, NOTE_ENDED, status,
                  share < INT32_MAX ? (int32_t)share : INT32_MAX, -1);
    }
}

/* This file keeps track of the runs in a log, and has each record decided by its kind. */
#include <stdlib.h>

#include "compiler/review/replay/steps.h"

static void add_unknown(struct replay *replay, const char *sentence, uint64_t count)
{
    findings_add(&replay->findings, FINDING_UNKNOWN,
                 (struct finding){.action = sentence, .count = count});
}

void step_cannot_tell(const struct step *step, const char *sentence)
{
    if (step->was_allowed)
        add_unknown(step->replay, sentence, step->count);
}

/* What a rule with `ask` allowed then is no news if it would be asked about again. */
bool step_differs(const struct step *step, const struct decision *decision)
{
    if (decision->verdict != VERDICT_DENY)
        step->replay->is_used[decision->origin] = true;
    if (!step->was_allowed)
        return decision->verdict == VERDICT_ALLOW;
    if (decision->verdict != VERDICT_ASK)
        return decision->verdict == VERDICT_DENY;
    return !has_suffix(step->recorded_rule, " ask") && strstr(step->recorded_rule, " ask ") == NULL;
}

void step_report(const struct step *step, const struct decision *decision, const char *action)
{
    static const enum finding_kind kinds[] = {[VERDICT_DENY] = FINDING_REFUSED,
                                              [VERDICT_ALLOW] = FINDING_ALLOWED,
                                              [VERDICT_ASK] = FINDING_ASKED};
    findings_add(
        &step->replay->findings, kinds[decision->verdict],
        (struct finding){action, decision->origin, decision->remedy, step->run->id, step->count});
}

struct budget_use *step_budget(const struct step *step, origin_id origin)
{
    if (step->run->budgets == NULL)
        step->run->budgets = allocate(step->policy->origins.count * sizeof(*step->run->budgets));
    return &step->run->budgets[origin];
}

/* What was refused at the time is not charged, lest it be blamed for a later refusal. */
bool step_charge(const struct step *step, origin_id origin, uint64_t total)
{
    uint64_t *count = &step_budget(step, origin)->count;
    const bool fits = *count + step->count <= total;
    *count += step->was_allowed ? step->count : 0;
    return fits;
}

static struct replayed_run *run_at(const json_t *address)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): jansson holds no pointers */
    return (struct replayed_run *)(intptr_t)json_integer_value(address);
}

static struct replayed_run *run_of(struct replay *replay, const char *id)
{
    struct replayed_run *run = run_at(json_object_get(replay->running, id));
    if (run != NULL)
        return run;
    run = allocate(sizeof(*run));
    memcpy(run->id, id, RUN_DIGITS);
    run->roots.lacks_home = run->roots.lacks_param = true;
    json_object_set_new(replay->running, id, json_integer((intptr_t)run));
    return run;
}

static void finish_run(struct replay *replay, struct replayed_run *run, bool has_exit)
{
    if (run->is_selected) {
        replay->runs++;
        replay->traced_runs += run->is_traced;
        replay->runs_without_connections += run->lacks_connections;
        replay_note_unseen_requests(replay, run);
    }
    if (run->is_selected && !(run->has_start && has_exit))
        add_unknown(replay, "A run's start or its end is not in these logs", 1);
    run_roots_free(&run->roots);
    json_decref(run->inspected);
    free(run->budgets);
    free(run);
}

/* Any other refusal, such as of a malformed request, does not follow from the rules alone. */
static bool is_decided_by_rules(const struct value *record)
{
    static const char *const causes[] = {"no-rule", "denied", "guard", "interpreter"};
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (has_text(record, "cause", causes[i]))
            return true;
    return false;
}

static void decide(struct step *step, const char *event)
{
    static const struct {
        const char *event;
        void (*decide)(const struct step *step);
        bool has_verdict;
    } kinds[] = {
        {"run", replay_command, true},     {"read", replay_file, true},
        {"write", replay_file, true},      {"connect", replay_connection, true},
        {"request", replay_request, true}, {"listen", replay_listen, true},
        {"close", replay_close, false},    {"exit", replay_exit, false},
    };
    if (strcmp(event, "lost") == 0)
        add_unknown(step->replay, "An event was lost in a flood", step->count);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(event, kinds[i].event) == 0 &&
            (!kinds[i].has_verdict || step->was_allowed || is_decided_by_rules(step->record)))
            kinds[i].decide(step);
}

static void take_record(struct replay *replay, const struct value *record)
{
    const char *event = text_in(record, "event");
    const char *time = text_in(record, "time");
    struct step step = {.replay = replay,
                        .policy = replay->host_view->policy,
                        .arena = &replay->scratch,
                        .run = run_of(replay, text_in(record, "run")),
                        .record = record,
                        .recorded_rule = text_in(member_of(record, "rule"), "text"),
                        .was_allowed = has_text(record, "verdict", "allow"),
                        .count = number_in(record, "count") > 0 ? number_in(record, "count") : 1};
    const bool is_selected = filter_admits_times(&replay->filter, time, time);
    step.run->is_selected |= is_selected;
    replay->records += is_selected;
    if (strcmp(event, "start") == 0)
        replay_start(&step);
    else if (is_selected)
        decide(&step, event);
    if (strcmp(event, "exit") == 0) {
        json_object_del(replay->running, step.run->id);
        finish_run(replay, step.run, true);
    }
}

static void take(void *context, const struct entry *entry)
{
    struct replay *replay = context;
    if (entry->record == NULL)
        add_unknown(replay, "A line was cut, or is no record; `ambit log` says which", 1);
    else if (filter_admits_labels(&replay->filter, entry->record) &&
             !has_text(entry->record, "event", "refused"))
        take_record(replay, entry->record);
    arena_clear(&replay->scratch);
    recorded_paths_trim(&replay->paths);
}

struct replay *replay_begin(struct arena *arena, const char *path,
                            const struct compilation *compilation, struct log_filter filter)
{
    struct replay *replay = arena_alloc(arena, 1, sizeof(*replay));
    replay->host_view = host_view_open(arena, path, compilation, (text_list){0});
    replay->filter = filter;
    replay->reader = (struct log_reader){.take = take, .context = replay};
    replay->findings.arena = arena;
    replay->paths = recorded_paths_open(replay->host_view);
    replay->running = json_object();
    replay->is_used = arena_alloc(arena, replay->host_view->policy->origins.count, sizeof(bool));
    return replay;
}

void replay_end(struct replay *replay)
{
    const char *id = NULL;
    json_t *address = NULL;
    log_reader_end(&replay->reader);
    json_object_foreach(replay->running, id, address)
        finish_run(replay, run_at(address), false);
    json_decref(replay->running);
    replay_add_coverage(replay);
    findings_close(&replay->findings);
    recorded_paths_close(&replay->paths);
    arena_free(&replay->scratch);
}

/* This file sorts the rules of a bundle into the topics of a summary. */
#include "compiler/review/show/summary.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/base/text.h"
#include "compiler/front/resolve/questions.h"
#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/front/syscalls/catalog.h"
#include "compiler/front/values/identifier.h"
#include "compiler/front/values/quantity.h"
#include "compiler/review/show/outflow.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/lib/match/path.h"
#include "enforcer/lib/match/places.h"
#include "enforcer/lib/trust/withdrawal.h"

static const struct topic blank_topics[TOPICS] = {
    [TOPIC_ISOLATION] = {.id = "isolation",
                         .title = "Isolation",
                         .remark = "weaker than the default"},
    [TOPIC_OWN_CODE] = {.id = "own-code",
                        .title = "Own code",
                        .remark = "it can run or load what it writes here"},
    [TOPIC_SOCKETS] = {.id = "sockets",
                       .title = "Host sockets",
                       .remark = "the service acts outside the sandbox"},
    [TOPIC_DEVICES] = {.id = "devices", .title = "Devices"},
    [TOPIC_SYSCALLS] = {.id = "syscalls", .title = "Extra calls"},
    [TOPIC_WRITES] = {.id = "writes", .title = "Writes", .absent = "nothing on the host"},
    [TOPIC_CHECKOUTS] = {.id = "checkouts",
                         .title = "Git",
                         .remark = "it can change the repository's data, run its hooks, and read "
                                   "the user's plain git settings"},
    [TOPIC_CONNECTS] = {.id = "connects", .title = "Connects", .absent = "nowhere"},
    [TOPIC_REQUESTS] = {.id = "requests",
                        .title = "Requests",
                        .remark = "any query and any body may go with these"},
    [TOPIC_SECRETS] =
        {.id = "secrets",
         .title = "Secrets",
         .remark =
             "it cannot read these, but can use them in every request that their host is allowed"},
    [TOPIC_LISTENS] = {.id = "listens", .title = "Listens"},
    [TOPIC_SENDS] = {.id = "sends",
                     .title = "Sends",
                     .remark =
                         "what it prints, the files that it writes, and timing are not counted",
                     .absent = "nothing"},
    [TOPIC_PASSES] = {.id = "passes", .title = "Variables"},
    [TOPIC_RUNS] = {.id = "runs", .title = "Runs", .absent = "nothing"},
    [TOPIC_ASKS] = {.id = "asks", .title = "Asks", .remark = "only after a person's yes"},
    [TOPIC_LOADS] = {.id = "loads",
                     .title = "Loads",
                     .remark = "`load` is a code grant: any library here can run"},
    [TOPIC_DRAFTS] = {.id = "drafts", .title = "Drafts"},
    [TOPIC_KEEPS] = {.id = "keeps",
                     .title = "Keeps",
                     .remark = "private, and there again in its later runs"},
    [TOPIC_READS] = {.id = "reads", .title = "Reads"},
    [TOPIC_SCRATCH] = {.id = "scratch", .title = "Scratch"},
    [TOPIC_HIDES] = {.id = "hides", .title = "Hides"},
    [TOPIC_PROTECTS] = {.id = "protects", .title = "Protects"},
    [TOPIC_DENIES] = {.id = "denies", .title = "Denies"},
    [TOPIC_LIMITS] = {.id = "limits", .title = "Limits", .absent = "none"},
    [TOPIC_GUARDS] =
        {.id = "guards",
         .title = "Guards",
         .remark = "guards are no boundary: another spelling or an interpreter gets around them"},
    [TOPIC_REQUIRES] = {.id = "requires", .title = "Requires"},
    [TOPIC_IMAGE] = {.id = "image",
                     .title = "Image",
                     .remark = "commands, and the absolute paths that it reads, are the image's"},
    [TOPIC_WORKDIR] = {.id = "workdir", .title = "Starts in"},
    [TOPIC_STAND_INS] = {.id = "stand-ins", .title = "Name lookups"},
    [TOPIC_PARAMS] = {.id = "params", .title = "Parameters"},
    [TOPIC_SEARCH] = {.id = "path", .title = "PATH"},
    [TOPIC_SETS] = {.id = "sets", .title = "Sets"},
    [TOPIC_BASELINE] = {.id = "baseline", .title = "Baseline"},
    [TOPIC_DEFAULT_CALLS] = {.id = "default-syscalls", .title = "Default calls"},
    [TOPIC_BOUNDARY] = {.id = "boundary", .title = "Boundary"},
    [TOPIC_EXPIRY] = {.id = "expires", .title = "Expires"},
    [TOPIC_CONDITIONS] = {.id = "conditions", .title = "Starts unless"},
    [TOPIC_COMPILER] = {.id = "compiler", .title = "Compiled by", .absent = "not recorded"},
};

static void add(struct summary *summary, enum topic_id id, struct summary_item item)
{
    *APPEND(summary->arena, summary->topics[id].items) = item;
}

static void add_rule(struct summary *summary, enum topic_id id, origin_id origin)
{
    add(summary, id, (struct summary_item){origin_rule(summary->policy, origin), origin, false});
}

/* Without the rule's first word, which the topic's title says already. */
static void add_operands(struct summary *summary, enum topic_id id, origin_id origin)
{
    const char *space = strchr(origin_rule(summary->policy, origin), ' ');
    add(summary, id, (struct summary_item){space != NULL ? space + 1 : "", origin, false});
}

static void add_asked_command(struct summary *summary, const char *command, origin_id origin,
                              bool optional)
{
    add(summary, TOPIC_ASKS,
        (struct summary_item){arena_format(summary->arena, "run %s", command), origin, optional});
    summary->topics[TOPIC_ASKS].remark = "only after a person's yes; but like a guard, a question "
                                         "about a command is no boundary";
    summary->topics[TOPIC_RUNS].absent = "only what it asks for";
}

static void add_settings(struct summary *summary)
{
    FOR_EACH(setting, summary->policy->settings) {
        if (setting->kind == SETTING_RUN_ANY && origin_asks(summary->policy, setting->origin))
            add_asked_command(summary, "any", setting->origin, false);
        else if (setting->kind == SETTING_RUN_ANY)
            add(summary, TOPIC_RUNS, (struct summary_item){"any", setting->origin, false});
        else if (setting->kind == SETTING_NETWORK_DIRECT || setting->kind == SETTING_IN_PLACE ||
                 setting == policy_own_kernel(summary->policy))
            add_rule(summary, TOPIC_ISOLATION, setting->origin);
        else if (setting->kind == SETTING_SHARED_NETWORK)
            summary->topics[TOPIC_CONNECTS].absent = "anywhere that a filter outside Ambit allows";
        else if (setting->kind == SETTING_REQUIRE_EBPF ||
                 setting->kind == SETTING_REQUIRE_SOCKET_RULES)
            add_operands(summary, TOPIC_REQUIRES, setting->origin);
    }
    if (policy_own_kernel(summary->policy) != NULL)
        summary->topics[TOPIC_ISOLATION].remark = "the workload has a kernel of its own";
    FOR_EACH(range, summary->policy->stand_in_ranges)
        add_operands(summary, TOPIC_STAND_INS, range->origin);
    FOR_EACH(image, summary->policy->images)
        add_operands(summary, TOPIC_IMAGE, image->origin);
    FOR_EACH(workdir, summary->policy->workdirs)
        add_operands(summary, TOPIC_WORKDIR, workdir->origin);
}

/* A kind goes by what it does, so one without a topic of its own is still shown in the right one.
 */
static enum topic_id topic_of(uint32_t kind)
{
    static const enum topic_id own_topics[MOUNT_KINDS] = {
        [PATH_PROTECT] = TOPIC_PROTECTS, [PATH_HIDE] = TOPIC_HIDES,
        [PATH_DEVICE] = TOPIC_DEVICES,   [PATH_SOCKET] = TOPIC_SOCKETS,
        [PATH_LOAD] = TOPIC_LOADS,       [PATH_CHECKOUT] = TOPIC_CHECKOUTS,
        [PATH_KEEP] = TOPIC_KEEPS,
    };
    if (own_topics[kind] != 0)
        return own_topics[kind];
    if (kind_is_denial(kind))
        return TOPIC_DENIES;
    if (kind_is_code(kind))
        return TOPIC_RUNS;
    if (kind_is_scratch(kind))
        return TOPIC_SCRATCH;
    if (kind_is_draft(kind))
        return TOPIC_DRAFTS;
    return kind_info(kind)->writable ? TOPIC_WRITES : TOPIC_READS;
}

/* From the merged rule, whose size and flags may not be those that its origin spells. */
static void add_path(struct summary *summary, const struct path_rule *rule)
{
    struct arena *arena = summary->arena;
    struct buffer text = {.arena = arena};
    buffer_add(&text, rule->kind == PATH_DENY_RUN ? "run " : "");
    buffer_add(&text, word_spelling(arena, policy_text(summary->policy, rule->path)));
    const struct place_rule *place =
        policy_place(summary->policy, policy_text(summary->policy, rule->path));
    if (place != NULL && kind_is_tree(rule->kind))
        buffer_add(&text,
                   arena_format(arena, " at %s",
                                word_spelling(arena, policy_text(summary->policy, place->place))));
    buffer_add(&text, rule->flags & RULE_FILE ? " file" : "");
    if (rule->size != 0)
        buffer_add(&text, arena_format(arena, " size %s",
                                       quantity_format(arena, QUANTITY_BYTES, rule->size)));
    buffer_add(&text, rule->flags & RULE_BEST_EFFORT ? " best-effort" : "");
    if (rule->flags & RULE_ASK)
        add_asked_command(summary, buffer_text(&text), rule->origin, rule->flags & RULE_OPTIONAL);
    else
        add(summary, topic_of(rule->kind),
            (struct summary_item){buffer_text(&text), rule->origin, rule->flags & RULE_OPTIONAL});
}

/* By spelling: two parameters, or a symlink, may join what looks apart here. */
static void add_own_code(struct summary *summary)
{
    const struct policy *policy = summary->policy;
    struct grant *items = arena_alloc(summary->arena, policy->paths.count + 1, sizeof(*items));
    struct grants grants = {items, 0, policy_setting(policy, SETTING_RUN_ANY)};
    FOR_EACH(rule, policy->paths)
        items[grants.count++] =
            (struct grant){.path = policy_text(policy, rule->path),
                           .entry = {.origin = rule->origin, .kind = rule->kind}};
    qsort(items, grants.count, sizeof(*items), grant_compare);
    const char *listed = NULL;
    FOR_EACH(grant, grants) {
        const struct path_verdict verdict = match_path(&grants, grant->path);
        if (!verdict.writable || !verdict.mappable ||
            (listed != NULL && strcmp(listed, grant->path) == 0))
            continue;
        const struct grant *code = verdict.run != NULL ? verdict.run : verdict.load;
        listed = grant->path;
        add(summary, TOPIC_OWN_CODE,
            (struct summary_item){word_spelling(summary->arena, listed),
                                  code != NULL ? code->entry.origin : grants.run_any->origin,
                                  false});
    }
}

static void add_network(struct summary *summary)
{
    const struct policy *policy = summary->policy;
    const size_t asked_commands = summary->topics[TOPIC_ASKS].items.count;
    FOR_EACH(rule, policy->hosts)
        if (rule->flags & RULE_ASK)
            add_rule(summary, TOPIC_ASKS, rule->origin);
        else if (!(rule->protocols & PROTOCOL_REQUESTS) || (rule->flags & RULE_DENY))
            add_operands(summary, rule->flags & RULE_DENY ? TOPIC_DENIES : TOPIC_CONNECTS,
                         rule->origin);
    FOR_EACH(rule, policy->requests)
        if (rule->flags & RULE_ASK)
            add_rule(summary, TOPIC_ASKS, rule->origin);
        else
            add_operands(summary, TOPIC_REQUESTS, rule->origin);
    const bool asks = summary->topics[TOPIC_ASKS].items.count > asked_commands;
    if (summary->topics[TOPIC_REQUESTS].items.count > 0)
        summary->topics[TOPIC_CONNECTS].absent =
            asks ? "only for the requests below, and where it asks" : "only for the requests below";
    else if (asks)
        summary->topics[TOPIC_CONNECTS].absent = "only where it asks";
    FOR_EACH(rule, policy->secrets)
        add_operands(summary, TOPIC_SECRETS, rule->origin);
    FOR_EACH(rule, policy->listens)
        if (listen_starts_rule(policy, rule))
            add_operands(summary, TOPIC_LISTENS, rule->origin);
}

static void add_process(struct summary *summary)
{
    const struct policy *policy = summary->policy;
    FOR_EACH(rule, policy->syscalls)
        add_operands(summary, rule->flags & RULE_DENY ? TOPIC_DENIES : TOPIC_SYSCALLS,
                     rule->origin);
    FOR_EACH(rule, policy->variables)
        add_operands(summary, rule->kind == VARIABLE_PASS ? TOPIC_PASSES : TOPIC_SETS,
                     rule->origin);
    FOR_EACH(guard, policy->guards)
        add_operands(summary, TOPIC_GUARDS, guard->origin);
    FOR_EACH(param, policy->params)
        add_operands(summary, TOPIC_PARAMS, param->origin);
    FOR_EACH(directory, policy->search)
        add(summary, TOPIC_SEARCH,
            (struct summary_item){
                word_spelling(summary->arena, policy_text(policy, directory->path)),
                directory->origin, false});
}

static void add_limits(struct summary *summary)
{
    static const enum limit_kind wanted[] = {LIMIT_MEMORY, LIMIT_PROCESSES, LIMIT_TIME};
    struct arena *arena = summary->arena;
    FOR_EACH(limit, summary->policy->limits) {
        const struct limit_format *format = &limit_formats[limit->kind];
        const char *text =
            arena_format(arena, "%s %s%s", format->name, limit_spelling(arena, limit),
                         limit->flags & RULE_BEST_EFFORT ? " best-effort" : "");
        add(summary, TOPIC_LIMITS, (struct summary_item){text, limit->origin, false});
    }
    const char **remark = &summary->topics[TOPIC_LIMITS].remark;
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        if (policy_limit(summary->policy, wanted[i]) == NULL)
            *remark = arena_format(arena, "%s%s",
                                   *remark == NULL ? "no limit on "
                                                   : arena_format(arena, "%s, ", *remark),
                                   limit_formats[wanted[i]].name);
}

static void add_baseline(struct summary *summary, const struct bundle *bundle)
{
    static const char *const adjectives[MOUNT_KINDS] = {
        [PATH_READ] = "the host's ", [PATH_DEVICE] = "",         [MOUNT_PROC] = "own ",
        [MOUNT_TERMINALS] = "own ",  [MOUNT_GENERATED] = "own ",
    };
    const struct policy *policy = summary->policy;
    FOR_EACH(entry, bundle->mounts)
        if (entry->origin == ORIGIN_BASELINE && adjectives[entry->kind] != NULL)
            add(summary, TOPIC_BASELINE,
                (struct summary_item){.text = arena_format(summary->arena, "%s%s",
                                                           adjectives[entry->kind],
                                                           policy_text(policy, entry->path))});
    if (policy_setting(policy, SETTING_IN_PLACE) == NULL)
        add(summary, TOPIC_BASELINE, (struct summary_item){.text = "own limits in /sys"});
    if (policy_setting(policy, SETTING_IN_PLACE) == NULL &&
        policy_setting(policy, SETTING_NETWORK_DIRECT) == NULL)
        add(summary, TOPIC_BASELINE, (struct summary_item){.text = "own loopback"});
}

/* A group is listed if any of its calls is allowed without a rule that names it. */
static void add_default_calls(struct summary *summary)
{
    const struct setting *run_any = policy_setting(summary->policy, SETTING_RUN_ANY);
    for (size_t i = 0; i < syscall_group_count; i++) {
        bool is_default = false;
        for (const char *const *call = syscall_groups[i].calls; *call != NULL; call++) {
            const struct syscall_decision decision = syscall_decide(summary->policy, *call);
            is_default |= decision.verdict != SYSCALL_REFUSED &&
                          (decision.origin == ORIGIN_BASELINE ||
                           (run_any != NULL && decision.origin == run_any->origin));
        }
        if (is_default)
            add(summary, TOPIC_DEFAULT_CALLS,
                (struct summary_item){.text = syscall_groups[i].name});
    }
}

static void add_boundary(struct summary *summary, const struct bundle *bundle)
{
    struct buffer hash = {.arena = summary->arena};
    FOR_EACH(byte, bundle->boundary)
        buffer_add(&hash, arena_format(summary->arena, "%02x", *byte));
    if (bundle->boundary.count > 0)
        add(summary, TOPIC_BOUNDARY, (struct summary_item){.text = buffer_text(&hash)});
    FOR_EACH(condition, bundle->conditions)
        add(summary, TOPIC_CONDITIONS,
            (struct summary_item){
                .text = arena_format(summary->arena, "%s lies %s %s",
                                     policy_text(summary->policy, condition->inner),
                                     condition->kind == CONDITION_NOT_BENEATH ? "beneath" : "in",
                                     policy_text(summary->policy, condition->outer))});
}

static void add_expiry(struct summary *summary, const struct bundle *bundle)
{
    FREEING char *const date = withdrawal_date(bundle);
    if (date != NULL)
        add(summary, TOPIC_EXPIRY,
            (struct summary_item){.text = arena_format(summary->arena, "%s", date)});
}

static void add_compiler(struct summary *summary)
{
    const text_id name = summary->policy->origins.items[ORIGIN_BASELINE].rule;
    if (name != 0)
        add(summary, TOPIC_COMPILER,
            (struct summary_item){.text = policy_text(summary->policy, name)});
}

/* A reviewer reads the policy's own rules first. Items otherwise keep their order. */
static void put_library_last(struct summary *summary, struct topic *topic)
{
    const struct topic before = *topic;
    topic->items.items = NULL;
    topic->items.count = 0;
    for (int library = 0; library <= 1; library++)
        FOR_EACH(item, before.items)
            if (origin_is_standard(summary->policy, item->origin) == library)
                *APPEND(summary->arena, topic->items) = *item;
}

const struct summary *summary_make(struct arena *arena, const struct bundle *bundle)
{
    struct summary *summary = arena_alloc(arena, 1, sizeof(*summary));
    summary->arena = arena;
    summary->policy = &bundle->policy;
    memcpy(summary->topics, blank_topics, sizeof(blank_topics));
    add_settings(summary);
    FOR_EACH(rule, bundle->policy.paths)
        add_path(summary, rule);
    add_own_code(summary);
    add_network(summary);
    outflow_describe(summary);
    add_process(summary);
    add_limits(summary);
    add_baseline(summary, bundle);
    add_default_calls(summary);
    add_boundary(summary, bundle);
    add_expiry(summary, bundle);
    add_compiler(summary);
    for (enum topic_id id = 0; id < TOPICS; id++)
        if (id != TOPIC_SEARCH)
            put_library_last(summary, &summary->topics[id]);
    return summary;
}

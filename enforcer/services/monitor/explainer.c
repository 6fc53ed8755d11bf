/*
 * This file words each refusal, and decides whether to print it at once, at the end or never. The
 * monitor calls it, without privilege.
 */
#include "enforcer/services/monitor/explainer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/lib/formats/question.h"
#include "enforcer/services/common/report.h"
#include "enforcer/services/common/suggest.h"

static char *cite(const struct policy *policy, origin_id origin)
{
    char rule[512];
    const char *reason = policy_text(policy, policy->origins.items[origin].reason);
    return format_text("%s%s%s", policy_cite(policy, origin, rule, sizeof(rule)),
                       *reason != '\0' ? ", because " : "", reason);
}

static const char *const reasons[CAUSE_KINDS] = {
    [CAUSE_UNREADABLE] = "guards apply, and its arguments cannot be read",
    [CAUSE_MALFORMED] = "the client did not speak the rule's protocol; `tcp` carries any",
    [CAUSE_PRIVATE] = "it resolves to a private address; add `private` to the rule",
    [CAUSE_LINK_LOCAL] = "it resolves to an address that no name may reach, such as a link-local "
                         "one; correct the name's address on the host",
    [CAUSE_ARGUMENTS] = "the sandbox refuses it with these arguments",
    [CAUSE_UNTRUSTED] = "the client does not trust the run's authority; point it at "
                        "/dev/ambit/ca-bundle.pem, or give Java "
                        "-Djavax.net.ssl.trustStore=/dev/ambit/cacerts",
    [CAUSE_ECH] = "the client may be hiding the server's real name with Encrypted Client Hello; "
                  "turn that off in the client, or add `ech` to the rule",
    [CAUSE_FOREIGN_ABI] =
        "the program is built for another architecture, such as 32-bit x86, whose system calls no "
        "rule can allow, so it was killed; use a native build of it",
    [CAUSE_SETID] = "it would leave a setuid or setgid file of another user's on the host; drop "
                    "those bits, or launch as the directory's owner",
};

static char *wrong_name(const char *claimed)
{
    if (*claimed == '\0')
        return format_text("the client named no server; have it send the name, or grant the host "
                           "with `connect ... tcp`, which checks none");
    return format_text("the client asked the server for another name, %s; have it connect to that "
                       "name, or grant the host with `connect ... tcp`, which checks none",
                       claimed);
}

/* Returns text for `free`; or NULL where the cause is a rule, which the caller then cites. */
static char *reason_for(const struct report *report)
{
    const struct event *event = &report->event;
    const char *detail = report_detail(report);
    const bool is_plain_http = event->cause == CAUSE_MALFORMED && event->protocol == PROTOCOL_HTTP;
    if (*detail != '\0')
        return format_text("%s%s", detail, is_plain_http ? "; `tcp` carries any protocol" : "");
    if (event->cause == CAUSE_WRONG_NAME)
        return wrong_name(report_next(report, report->text));
    const char *reason = reasons[report->event.cause];
    return reason == NULL ? NULL : format_text("%s", reason);
}

static char *line_without_rule(const struct launch *launch, const struct report *report)
{
    const struct event *event = &report->event;
    const char *obstacle = NULL;
    FREEING char *const rule = suggest_rule(launch, report, &obstacle);
    FREEING char *const request = suggest_request(report);
    if (rule == NULL)
        return format_text("refused %s; %s", request, obstacle);
    return format_text("refused%s; the rule `%s` would allow it%s",
                       event->cause == CAUSE_INTERPRETER ? " a script's interpreter" : "", rule,
                       event->kind == EVENT_LOOKUP ? " on port 443" : "");
}

static char *line_after_question(const struct launch *launch, const struct report *report)
{
    const char *obstacle = NULL;
    FREEING char *const rule = suggest_rule(launch, report, &obstacle);
    FREEING char *const request = suggest_request(report);
    const char *why =
        report->event.cause == CAUSE_DECLINED ? "the answer was no" : "the question got no answer";
    const char *loss = report->event.unsent > 0 ? ". Data that the command had sent was lost" : "";
    if (rule == NULL)
        return format_text("%s was refused: %s%s", request, why, loss);
    return format_text("%s was refused: %s; the rule `%s` would allow it unasked%s", request, why,
                       rule, loss);
}

static char *line_for(const struct launch *launch, const struct report *report)
{
    const struct event *event = &report->event;
    FREEING char *const rule = cite(&launch->bundle.policy, event->origin);
    if (event->kind == EVENT_LIMIT && report->text[0] != '\0')
        return format_text("%s: %s", rule, report->text);
    if (event->kind == EVENT_LIMIT)
        return format_text("the limit of %s was reached", rule);
    if (is_about_a_question(event))
        return line_after_question(launch, report);
    if (event->cause == CAUSE_NONE || event->cause == CAUSE_NO_RULE ||
        event->cause == CAUSE_INTERPRETER)
        return line_without_rule(launch, report);
    FREEING char *const request = suggest_request(report);
    const char *detail =
        report_next(report, report_next(report, report_next(report, report->text)));
    if ((event->kind == EVENT_REQUEST || event->cause == CAUSE_GIT) && *detail != '\0')
        return format_text("%s was refused: %s", request, detail);
    FREEING char *const reason = reason_for(report);
    const char *loss = event->unsent > 0 ? ". Data that the command had sent was lost" : "";
    if (reason != NULL && event->kind == EVENT_LOOKUP)
        return format_text("looking up %s failed: %s",
                           *report->text != '\0' ? report->text : "a name", reason);
    if (reason != NULL)
        return format_text("%s failed: %s%s", request, reason, loss);
    return format_text("%s was refused by %s%s", request, rule, loss);
}

/* Programs try many things that they can do without: newer calls, and files that are not there. */
static bool is_worth_a_line(const struct report *report)
{
    const struct event *event = &report->event;
    if (event->kind == EVENT_LIMIT)
        return true;
    if ((event->kind == EVENT_READ && event->cause != CAUSE_DENIED) ||
        (event->kind == EVENT_WRITE && event->cause == CAUSE_NO_RULE))
        return suggest_is_about_the_host(report);
    if (event->cause == CAUSE_NONE || event->cause == CAUSE_UNSEEN)
        return false;
    if (event->kind == EVENT_SYSCALL)
        return event->protocol != ENOSYS || event->cause == CAUSE_DENIED;
    return true;
}

static void say(const struct explainer *explainer, const char *line)
{
    if (explainer->tell != NULL)
        explainer->tell(explainer, line);
    else
        notice("%s", line);
}

char *explain_line(const struct launch *launch, const struct report *report)
{
    const bool is_nameless = report->event.kind == EVENT_LOOKUP &&
                             report->event.cause == CAUSE_NO_RULE && report->text[0] == '\0';
    return is_worth_a_line(report) && !is_nameless ? line_for(launch, report) : NULL;
}

void explain_at_once(const struct explainer *explainer, const char *line)
{
    if (!explainer->silent)
        say(explainer, line);
}

static bool holds(char *const *lines, size_t count, const char *line)
{
    while (count > 0 && strcmp(lines[count - 1], line) != 0)
        count--;
    return count > 0;
}

/* What came last is the likeliest cause of a failure, so the oldest line makes room. */
static void keep(struct explainer *explainer, char *line)
{
    char **lines = explainer->pending.items;
    const size_t most = explainer->launch->options.trace ? MOST_TRACED : MOST_EXPLAINED;
    if (explainer->pending.count < most) {
        *PUSH(explainer->pending) = line;
        return;
    }
    free(lines[0]);
    memmove(lines, lines + 1, (most - 1) * sizeof(*lines));
    lines[most - 1] = line;
    explainer->unlisted++;
}

char *explain_if_new(struct explainer *explainer, const struct report *report)
{
    const struct event *event = &report->event;
    if (explainer->silent || !is_worth_a_line(report))
        return NULL;
    if (event->kind == EVENT_LOOKUP && event->cause == CAUSE_NO_RULE && report->text[0] == '\0') {
        explainer->nameless_lookup = true;
        return NULL;
    }
    explainer->named_lookup |= event->kind == EVENT_LOOKUP;
    char *line = line_for(explainer->launch, report);
    if (!holds(explainer->said.items, explainer->said.count, line) &&
        !holds(explainer->pending.items, explainer->pending.count, line))
        return line;
    free(line);
    return NULL;
}

void explain_event(struct explainer *explainer, const struct report *report)
{
    const struct event *event = &report->event;
    const bool urgent = event->kind == EVENT_LIMIT || event->unsent > 0 ||
                        (event->kind == EVENT_RUN &&
                         (event->cause == CAUSE_GUARD || event->cause == CAUSE_BUDGET)) ||
                        event->cause == CAUSE_FOREIGN_ABI || event->cause == CAUSE_GIT;
    char *line = explain_if_new(explainer, report);
    if (line == NULL)
        return;
    if (urgent &&
        explainer->said.count < (event->cause == CAUSE_GIT ? MOST_TRACED : MOST_EXPLAINED)) {
        say(explainer, line);
        *PUSH(explainer->said) = line;
    } else {
        keep(explainer, line);
    }
}

void explain_outcome(const struct explainer *explainer, const struct outcome *outcome)
{
    /* An agent, or a program that misses a file, often carries on without what it was refused. */
    if (outcome->status == 0 && !explainer->launch->options.trace &&
        !run_is_attended(explainer->launch))
        return;
    FOR_EACH(line, explainer->pending)
        say(explainer, *line);
    if (explainer->nameless_lookup && !explainer->named_lookup)
        say(explainer, NAMELESS_LOOKUP);
    FREEING char *const more =
        format_text("and %" PRIu64 " more refusals before these", explainer->unlisted);
    if (explainer->unlisted > 0)
        say(explainer, more);
}

void explainer_forget(struct explainer *explainer)
{
    FOR_EACH(line, explainer->said)
        free(*line);
    FOR_EACH(line, explainer->pending)
        free(*line);
    free(explainer->said.items);
    free(explainer->pending.items);
    *explainer = (struct explainer){.launch = explainer->launch,
                                    .silent = explainer->silent,
                                    .as_data = explainer->as_data,
                                    .tell = explainer->tell,
                                    .channel = explainer->channel};
}

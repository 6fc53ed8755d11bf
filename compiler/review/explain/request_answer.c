/*
 * This file passes a request to the function for its kind, and itself answers those about variables
 * and system calls.
 */
#include "compiler/review/explain/request_answer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/front/syscalls/catalog.h"
#include "enforcer/lib/host/errno_name.h"
#include "enforcer/lib/match/call.h"

enum {
    MAX_NOTE = 8192
};

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {"deny", "allow", "ask", "unknown"};
    return names[verdict];
}

void answer_by(struct answer *answer, enum verdict verdict, origin_id origin)
{
    answer->verdict = verdict;
    answer->origin = origin;
    answer->has_rule = true;
}

void answer_note(struct answer *answer, const char *format, ...)
{
    char note[MAX_NOTE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(note, sizeof(note), format, arguments);
    va_end(arguments);
    *APPEND(answer->host_view->arena, answer->notes) =
        arena_format(answer->host_view->arena, "%s", note);
}

void answer_by_question(struct answer *answer, origin_id origin, const char *plain)
{
    answer_by(answer, VERDICT_ASK, origin);
    answer_note(answer,
                "it waits for `ambit approve` or the --approver, and is refused without a yes");
    answer->remedy = plain;
    answer->beyond_probe = "a person would have to answer";
}

void answer_by_denial(struct answer *answer, origin_id origin)
{
    answer_by(answer, VERDICT_DENY, origin);
    if (origin != ORIGIN_BASELINE)
        answer_note(answer, "no grant overrules this rule: it would have to be narrowed or go");
}

void answer_propose(struct answer *answer, const char *keyword, const char *path)
{
    const char *spelling = host_view_format_path(answer->host_view, path);
    if (walk_is_in_image(path) && strcmp(keyword, "write") == 0)
        answer_note(answer, "an image never changes; `scratch` gives a directory to write in, and "
                            "`write PATH at PLACE` one of the host's");
    else if (spelling != NULL)
        answer->remedy = arena_format(answer->host_view->arena, "%s %s", keyword, spelling);
}

/* The question is whether the launcher's value gets in. */
static void answer_variable(struct answer *answer)
{
    const char *name = answer->request->subject;
    const struct variable *variable = variable_named(answer->host_view->policy, name);
    const secret_rules secrets = secrets_named(answer->host_view->policy, name);
    if (secrets.count > 0) {
        answer_by(answer, VERDICT_DENY, secrets.items->origin);
        answer_note(answer, "the workload gets a stand-in; only the gate has the value");
    } else if (variable != NULL) {
        answer_by(answer, variable->kind == VARIABLE_PASS ? VERDICT_ALLOW : VERDICT_DENY,
                  variable->origin);
        if (variable->kind != VARIABLE_PASS)
            answer_note(answer, "the workload gets the policy's value, never the launcher's");
    } else if (strcmp(name, "PATH") == 0) {
        answer_by(answer, VERDICT_DENY, ORIGIN_BASELINE);
        answer_note(answer, "PATH comes from the policy's search path alone");
    } else {
        answer->remedy = arena_format(answer->host_view->arena, "env %s", name);
    }
}

static bool is_syscall_denial(const struct policy *policy, origin_id origin)
{
    FOR_EACH(rule, policy->syscalls)
        if (rule->origin == origin)
            return rule->flags & RULE_DENY;
    return false;
}

static bool needs_user_namespace(const char *call)
{
    const struct syscall_group *group = syscall_group_of(call);
    return group == syscall_group_named("@mount") || strcmp(call, "chroot") == 0 ||
           strcmp(call, "sethostname") == 0 || strcmp(call, "setdomainname") == 0;
}

static void answer_syscall(struct answer *answer)
{
    const struct host_view *host_view = answer->host_view;
    const char *call = answer->request->subject;
    const struct syscall_decision decision = syscall_decide(host_view->policy, call);
    if (syscall_number(host_view->bundle->arch, call) < 0)
        answer_note(answer, "this architecture has no such call");
    if (futile_call(call) != NULL && !is_syscall_denial(host_view->policy, decision.origin)) {
        answer_by(answer, VERDICT_DENY, ORIGIN_BASELINE);
        answer_note(answer, "the call fails with EPERM whatever the rules say: %s",
                    futile_call(call));
        return;
    }
    if (decision.verdict != SYSCALL_REFUSED) {
        answer_by(answer, VERDICT_ALLOW, decision.origin);
        if (needs_user_namespace(call))
            answer_note(answer, "it works only in a user namespace that the workload has made, "
                                "which takes `syscall unshare`");
        if (decision.verdict == SYSCALL_CONDITIONAL)
            answer_note(answer, "its arguments are checked: %s", decision.condition);
        return;
    }
    answer_note(answer, "the call fails with %s", errno_name(decision.error));
    if (is_syscall_denial(host_view->policy, decision.origin)) {
        answer_by_denial(answer, decision.origin);
        return;
    }
    if (decision.origin != ORIGIN_BASELINE)
        answer_by(answer, VERDICT_DENY, decision.origin);
    /* The flags of clone3 cannot be checked, so it only works where namespaces are allowed. */
    answer->remedy = arena_format(host_view->arena, "syscall %s%s", call,
                                  strcmp(call, "clone3") == 0 ? ", unshare" : "");
}

static void mention_place(struct answer *answer)
{
    const struct view *view = &answer->host_view->view;
    const char *path = answer->resolved.path;
    const struct move *move = path == NULL ? NULL : roots_move(&view->roots, path);
    if (move == NULL)
        return;
    const struct grant *tree = match_path(&view->grants, path).tree;
    if (!move->is_image)
        answer_note(answer, "inside, it is %s", host_view_place(answer->host_view, path));
    else if (tree == NULL || kind_info(tree->entry.kind)->backing == BACKING_HOST)
        answer_note(answer, "this is the image's file, and not the host's");
}

/* A rule that the compiler would refuse beside the policy's isolation is no remedy. */
static void mention_kernel(struct answer *answer)
{
    const struct policy *policy = answer->host_view->policy;
    const struct setting *isolation = policy_own_kernel(policy);
    if (isolation == NULL)
        return;
    const char *rule = policy_text(policy, policy->origins.items[isolation->origin].rule);
    const bool is_gvisor = isolation->kind == SETTING_GVISOR;
    const bool is_call = answer->request->kind == REQUEST_SYSCALL;
    const char *remedy = answer->remedy != NULL ? answer->remedy : "";
    if (has_prefix(remedy, "device ") || has_prefix(remedy, "socket ") ||
        (is_call && is_gvisor && *remedy != '\0' &&
         (gvisor_objection_to(answer->request->subject) != NULL ||
          strcmp(answer->request->subject, "clone3") == 0))) {
        answer_note(answer, "under `%s` no rule can allow it", rule);
        answer->remedy = NULL;
    } else if (answer->verdict == VERDICT_ALLOW && is_call) {
        answer_note(answer, "under `%s` it goes to the sandbox's own kernel, which may lack it",
                    rule);
    } else if (answer->verdict == VERDICT_ALLOW && S_ISFIFO(answer->resolved.mode)) {
        answer_note(answer, "but under `%s` a FIFO of the host's leads to no process there", rule);
    }
    if (is_gvisor)
        answer->beyond_probe = "no probe runs inside gVisor";
}

struct answer answer_request(struct host_view *host_view, const struct request *request)
{
    static void (*const answerers[REQUEST_KINDS])(struct answer *) = {
        [REQUEST_READ] = answer_file,          [REQUEST_WRITE] = answer_file,
        [REQUEST_LOAD] = answer_file,          [REQUEST_DEVICE] = answer_file,
        [REQUEST_SOCKET] = answer_file,        [REQUEST_SCRATCH] = answer_file,
        [REQUEST_RUN] = answer_command,        [REQUEST_HTTP] = answer_http,
        [REQUEST_CONNECT] = answer_connection, [REQUEST_LISTEN] = answer_listen,
        [REQUEST_ENV] = answer_variable,       [REQUEST_SYSCALL] = answer_syscall,
        [REQUEST_SECRET] = answer_secret,      [REQUEST_KEEP] = answer_file,
    };
    struct answer answer = {.host_view = host_view, .request = request};
    answerers[request->kind](&answer);
    mention_place(&answer);
    mention_kernel(&answer);
    if (answer.remedy != NULL && answer.verdict != VERDICT_ASK && answer.resolved.error == ENOENT &&
        request->kind != REQUEST_SCRATCH && request->kind != REQUEST_KEEP &&
        request->kind != REQUEST_WRITE)
        answer_note(&answer, "while the file is missing, that rule stops a launch unless it says "
                             "`optional`");
    return answer;
}

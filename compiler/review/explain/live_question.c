/* This file chooses a harmless operation that shows what the kernel says to a request. */
#include "compiler/review/explain/live_question.h"

#include <netinet/in.h>
#include <string.h>

#include "compiler/base/text.h"
#include "compiler/front/syscalls/catalog.h"
#include "enforcer/lib/match/host.h"

#define ADD(word) (*APPEND(answer->host_view->arena, question->words) = (word))
#define ADD_NUMBER(number) ADD(arena_format(answer->host_view->arena, "%ju", (uintmax_t)(number)))

/* The directory above a missing file can stand for it, if the same rule decides both. */
static struct resolved_path stand_in(const struct answer *answer, struct question *question)
{
    struct resolved_path resolved = answer->resolved;
    while (resolved.error != 0 && strcmp(resolved.path, "/") != 0)
        resolved = walk(NULL, parent_of(resolved.path));
    const struct request request = {.kind = answer->request->kind, .subject = resolved.path};
    const struct answer above = answer_request(answer->host_view, &request);
    if (S_ISDIR(resolved.mode) && above.verdict == answer->verdict &&
        above.origin == answer->origin)
        question->instead = host_view_name(answer->host_view, resolved.path);
    else
        question->obstacle = "it does not exist on this host";
    return resolved;
}

/* Scratch space starts empty, so it is asked about at its root. */
static const char *path_to_ask(const struct answer *answer, struct question *question)
{
    const struct grant *tree =
        match_path(&answer->host_view->view.grants, answer->resolved.path).tree;
    if (answer->verdict == VERDICT_ALLOW && tree != NULL && kind_is_scratch(tree->entry.kind)) {
        question->instead = strcmp(tree->path, answer->resolved.path) != 0
                                ? host_view_name(answer->host_view, tree->path)
                                : NULL;
        return tree->path;
    }
    return answer->resolved.error == 0 ? answer->resolved.path : stand_in(answer, question).path;
}

static void ask_about_file(const struct answer *answer, struct question *question)
{
    const char *path = path_to_ask(answer, question);
    struct stat status = {0};
    (void)lstat(path, &status); /* no file has the numbers 0 and 0 */
    enum request_kind kind = answer->request->kind;
    const bool is_device = S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode);
    if ((kind == REQUEST_READ || kind == REQUEST_WRITE) && (is_device || S_ISSOCK(status.st_mode)))
        kind = is_device ? REQUEST_DEVICE : REQUEST_SOCKET;
    if ((kind == REQUEST_DEVICE && !is_device) ||
        (kind == REQUEST_SOCKET && !S_ISSOCK(status.st_mode)))
        question->obstacle = "this host has no such file there";
    ADD(request_keyword(kind));
    ADD(host_view_place(answer->host_view, path));
    ADD_NUMBER(status.st_dev);
    ADD_NUMBER(status.st_ino);
}

static void ask_about_command(const struct answer *answer, struct question *question)
{
    if (!S_ISREG(answer->resolved.mode))
        question->obstacle = "this host has no such program";
    ADD("run");
    ADD(host_view_place(answer->host_view, answer->resolved.path));
    FOR_EACH(argument, answer->request->arguments)
        ADD(*argument);
}

static void ask_about_connection(const struct answer *answer, struct question *question)
{
    const struct target *target = &answer->request->target;
    ADD(answer->request->protocol == PROTOCOL_UDP ? "udp" : "tcp");
    if (target->kind == HOST_ADDRESS)
        ADD(address_format(&target->address,
                           arena_alloc(answer->host_view->arena, INET6_ADDRSTRLEN, 1),
                           INET6_ADDRSTRLEN));
    else
        ADD(target->kind == HOST_LOCALHOST ? "127.0.0.1" : target->name);
    ADD_NUMBER(target->port_low);
    if (answer->request->kind == REQUEST_HTTP)
        question->instead = "the connection";
}

static void ask_about_variable(const struct answer *answer, struct question *question)
{
    static const char value[] = "ambit-probe";
    const char *name = answer->request->subject;
    if (strcmp(name, "HOME") == 0 || has_prefix(name, "SUDO_") || has_prefix(name, "LD_"))
        question->obstacle = "setting it would change the launch";
    question->variable = arena_format(answer->host_view->arena, "%s=%s", name, value);
    ADD("env");
    ADD(name);
    ADD(value);
}

static void ask_about_syscall(const struct answer *answer, struct question *question)
{
    const char *call = answer->request->subject;
    const int number = syscall_number(ARCH_NATIVE, call);
    if (number < 0)
        question->obstacle = "this architecture has no such call";
    else if (strcmp(call, "uprobe") == 0 || strcmp(call, "uretprobe") == 0)
        question->obstacle = "the kernel shows this call to no filter";
    question->only_confirms =
        syscall_decide(answer->host_view->policy, call).verdict == SYSCALL_CONDITIONAL;
    ADD("syscall");
    ADD_NUMBER(number);
}

struct question question_for(const struct answer *answer)
{
    const enum request_kind kind = answer->request->kind;
    struct question question = {.obstacle = answer->beyond_probe};
    if (question.obstacle != NULL)
        return question;
    if (kind == REQUEST_RUN)
        ask_about_command(answer, &question);
    else if (answer->resolved.path != NULL)
        ask_about_file(answer, &question);
    else if (kind == REQUEST_ENV)
        ask_about_variable(answer, &question);
    else if (kind == REQUEST_SYSCALL)
        ask_about_syscall(answer, &question);
    else
        ask_about_connection(answer, &question);
    return question;
}

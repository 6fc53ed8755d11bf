/* `ambit explain` says whether a policy allows one request, and which rule decides. */
#include <string.h>

#include "compiler/base/text.h"
#include "compiler/cli/command.h"
#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/review/explain/explain_print.h"

/* Options may stand anywhere, but what follows `POLICY run` belongs to the command. */
static int end_of_options(const struct invocation *call)
{
    int operands = 0;
    for (int i = 1; i < call->argc; i++) {
        const char *word = call->argv[i];
        if (strcmp(word, "--set") == 0 || strcmp(word, "--store") == 0)
            i++;
        else if (word[0] != '-' && ++operands == 2 && strcasecmp(word, "run") == 0)
            return i + 1;
    }
    return call->argc;
}

static const struct problem *check_param(struct arena *arena, const struct policy *policy,
                                         const char *subject)
{
    const char *root = arena_copy(arena, subject, strcspn(subject, "/"));
    if (root[0] != '$' || param_named(policy, root + 1) != NULL)
        return NULL;
    return problem_new(arena, NULL, "the policy has no parameter called %s", root + 1);
}

static int print(const struct answer *answer, const char *request, bool json)
{
    static const int statuses[] = {STATUS_NO, STATUS_YES, STATUS_NO, STATUS_CANNOT_ANSWER};
    const struct host_view *host_view = answer->host_view;
    if (json) {
        json_t *document = answer_json(answer, request);
        json_object_set_new(document, "missing", texts_json(host_view->arena, host_view->missing));
        print_document(document, stdout);
    } else {
        (void)printf("%s %s\n", verdict_name(answer->verdict), shown(host_view->arena, request));
        print_answer(answer, stdout);
        print_missing(host_view, stdout);
    }
    return statuses[answer->verdict];
}

static int explain(const struct invocation *call, text_list sets, const char *store, bool json)
{
    const char *path = call->argv[optind];
    const char *const *words = (const char *const *)call->argv + optind + 1;
    const size_t count = (size_t)(call->argc - optind - 1);
    const struct compilation *result = command_policy(call, path);
    if (result == NULL)
        return STATUS_CANNOT_ANSWER;

    struct request request;
    size_t culprit = 0;
    const struct problem *problem = request_parse(call->arena, words, count, &request, &culprit);
    if (problem == NULL)
        problem = check_param(call->arena, &result->bundle.policy, request.subject);
    if (problem != NULL)
        return command_fail(call, "%s", problem_text(call->arena, problem));

    struct host_view *host_view = host_view_open(call->arena, path, result, sets);
    host_view->launch.options.store = store;
    const struct answer answer = answer_request(host_view, &request);
    return print(&answer, request_spelling(call->arena, words, count), json);
}

static int run(const struct invocation *call)
{
    static const struct option options[] = {
        {"set", required_argument, NULL, 's'},
        {"store", required_argument, NULL, 'i'},
        {"json", no_argument, NULL, 'j'},
        {0},
    };
    struct invocation front = *call;
    front.argc = end_of_options(call);
    text_list sets = {0};
    const char *store = NULL;
    bool json = false;
    for (int option; (option = command_option(&front, "", options)) != OPTIONS_END;) {
        if (option == OPTION_REFUSED)
            return STATUS_CANNOT_ANSWER;
        if (option == 's')
            *APPEND(call->arena, sets) = optarg;
        store = option == 'i' ? optarg : store;
        json = json || option == 'j';
    }
    if (optind + 2 > call->argc)
        return command_misused(call, "name a policy, then a request such as `read PATH`");
    return explain(call, sets, store, json);
}

const struct command command_explain = {
    .name = "explain",
    .summary = "Give the verdict on a request, and the rule behind it",
    .usage = "POLICY|BUNDLE [--set NAME=PATH] [--store DIR] [--json] REQUEST...",
    .details = "The status is 0 for allow, and 1 for ask or deny. A request is one of:\n\n"
               "  read|write|scratch|keep|load|device|socket PATH   run COMMAND ARG...\n"
               "  connect HOST:PORT [PROTOCOL]                 request METHOD URL\n"
               "  listen PORT        env NAME                  secret NAME for HOST\n"
               "  syscall NAME\n\n"
               "A path may start with `~` or `$PARAMETER`, or be relative, and need not exist.\n\n"
               "  --set NAME=PATH  give a parameter its value, as at launch\n"
               "  --store DIR      look for the policy's image in DIR, as at launch\n"
               "  --json           print the answer as JSON\n",
    .example = "ambit explain agent.ambit run git push --force",
    .run = run,
};

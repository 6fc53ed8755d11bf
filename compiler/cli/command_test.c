/* `ambit test` checks policies' `expect` rules, and with `--live` also puts them to the kernel. */
#include <string.h>

#include "compiler/base/diagnostics_report.h"
#include "compiler/base/text.h"
#include "compiler/cli/command.h"
#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/review/explain/expectations.h"
#include "compiler/review/explain/explain_print.h"
#include "compiler/review/explain/live.h"
#include "compiler/review/policy_files.h"

struct suite {
    struct arena *arena;
    text_list sets;
    const char *store;
    text_list run_options; /* for `ambit run`, but for `--set` */
    text_list launch;      /* the policy in hand, and all its options */
    text_list missing;
    bool live;
    bool json;
    json_t *results;
    size_t passed;
    size_t failed;
    size_t unanswered;
    size_t confirmed; /* by the kernel */
};

struct test_case {
    const struct expectation *expectation;
    struct answer answer;
    struct live_result live;
    bool holds;
};

static const char *describe_live(struct arena *arena, const struct live_result *live)
{
    if (live->verdict == VERDICT_UNKNOWN)
        return arena_format(arena, "not asked: %s", live->detail);
    return arena_format(arena, *live->detail != '\0' ? "%s (%s)" : "%s",
                        verdict_name(live->verdict), live->detail);
}

static void print_test(const struct suite *suite, const struct test_case *test)
{
    struct arena *arena = suite->arena;
    expectation_print(test->expectation, &test->answer, test->holds, stdout);
    if (suite->live)
        print_detail(arena, "kernel", describe_live(arena, &test->live), stdout);
}

static json_t *test_json(const struct suite *suite, const struct test_case *test)
{
    const struct expectation *expectation = test->expectation;
    json_t *live = !suite->live ? NULL
                                : json_pack("{ss ss}", "verdict", verdict_name(test->live.verdict),
                                            "detail", shown(suite->arena, test->live.detail));
    return json_pack(
        "{ss ss si ss sb so so?}", "tested", shown(suite->arena, suite->launch.items[0]), "file",
        shown(suite->arena, expectation->span.source->path), "line", (int)expectation->span.line,
        "expected", verdict_name(expectation_verdict(expectation)), "holds", test->holds, "policy",
        answer_json(&test->answer, expectation->text), "kernel", live);
}

/* Returns false if the sandbox does not start. */
static bool try_expectation(struct suite *suite, struct host_view *host_view,
                            const struct expectation *expectation)
{
    struct test_case test = {.expectation = expectation,
                             .answer = answer_request(host_view, &expectation->request),
                             .live.verdict = VERDICT_UNKNOWN};
    if (suite->live)
        test.live = live_ask(&test.answer, suite->launch);
    if (test.live.broken)
        return false;

    const enum verdict wanted = expectation_met_by(expectation, &test.answer);
    const bool asked = test.live.verdict != VERDICT_UNKNOWN;
    test.holds = test.answer.verdict == wanted && (!asked || test.live.verdict == wanted);
    suite->passed += test.holds;
    suite->failed += !test.holds;
    suite->confirmed += test.holds && asked;
    suite->unanswered += test.answer.verdict == VERDICT_UNKNOWN;
    if (suite->json)
        json_array_append_new(suite->results, test_json(suite, &test));
    else
        print_test(suite, &test);
    return true;
}

static int conclude(const struct suite *suite)
{
    if (suite->json) {
        print_document(json_pack("{sI sI sO so}", "passed", (json_int_t)suite->passed, "failed",
                                 (json_int_t)suite->failed, "expectations", suite->results,
                                 "missing", texts_json(suite->arena, suite->missing)),
                       stdout);
    } else {
        (void)printf("%zu passed, %zu failed", suite->passed, suite->failed);
        if (suite->live)
            (void)printf("; the kernel confirmed %zu", suite->confirmed);
        (void)puts(suite->passed + suite->failed == 0 ? "; the policy has no `expect` rule" : "");
    }
    if (suite->failed > suite->unanswered)
        return STATUS_NO;
    return suite->unanswered > 0 ? STATUS_CANNOT_ANSWER : STATUS_YES;
}

static bool declares(struct arena *arena, const struct policy_file *file, const char *set)
{
    const char *name = arena_copy(arena, set, strcspn(set, "="));
    return !file->is_used && param_named(&file->compilation->bundle.policy, name) != NULL;
}

/* A value goes to the policies that have its parameter. If none has, each is to refuse it. */
static text_list sets_for(const struct suite *suite, policy_files files,
                          const struct policy_file *file)
{
    text_list sets = {0};
    FOR_EACH(set, suite->sets) {
        bool is_declared = false;
        FOR_EACH(other, files)
            is_declared = is_declared || declares(suite->arena, other, *set);
        if (!is_declared || declares(suite->arena, file, *set))
            *APPEND(suite->arena, sets) = *set;
    }
    return sets;
}

/* Returns false if the sandbox does not start. */
static bool try_policy(struct suite *suite, const struct policy_file *file, text_list sets)
{
    struct arena *arena = suite->arena;
    suite->launch = (text_list){0};
    *APPEND(arena, suite->launch) = file->path;
    FOR_EACH(set, sets)
        *APPEND(arena, suite->launch) = arena_format(arena, "--set=%s", *set);
    FOR_EACH(option, suite->run_options)
        *APPEND(arena, suite->launch) = *option;
    if (suite->store != NULL)
        *APPEND(arena, suite->launch) = arena_format(arena, "--store=%s", suite->store);

    struct host_view *host_view = host_view_open(arena, file->path, file->compilation, sets);
    host_view->launch.options.store = suite->store;
    FOR_EACH(expectation, file->compilation->expectations)
        if (!try_expectation(suite, host_view, expectation))
            return false;
    FOR_EACH(line, host_view->missing)
        *APPEND(arena, suite->missing) = *line;
    if (!suite->json)
        print_missing(host_view, stdout);
    return true;
}

/* The expectations of a file that others use are checked as part of those. */
static int try_policies(const struct invocation *call, struct suite *suite, policy_files files)
{
    bool all_compile = true;
    FOR_EACH(file, files) {
        if (file->is_used)
            continue;
        report_errors(&file->compilation->diagnostics, stderr);
        all_compile = all_compile && file->compilation->bytes != NULL;
    }
    if (!all_compile)
        return STATUS_CANNOT_ANSWER;
    FOR_EACH(file, files) {
        if (file->is_used)
            continue;
        if (files.count > 1 && !suite->json)
            (void)printf("%s:\n", shown(call->arena, file->path));
        if (!try_policy(suite, file, sets_for(suite, files, file)))
            return command_fail(call, "`--live` needs a host on which the policy can be launched");
    }
    return conclude(suite);
}

static int run(const struct invocation *call)
{
    static const struct option options[] = {
        {"set", required_argument, NULL, 's'},
        {"user", required_argument, NULL, 'u'},
        {"cgroup", required_argument, NULL, 'c'},
        {"live", no_argument, NULL, 'l'},
        {"json", no_argument, NULL, 'j'},
        {"store", required_argument, NULL, 'i'},
        {0},
    };
    struct suite suite = {.arena = call->arena};
    for (int option; (option = command_option(call, "", options)) != OPTIONS_END;) {
        if (option == OPTION_REFUSED)
            return STATUS_CANNOT_ANSWER;
        suite.live = suite.live || option == 'l';
        suite.json = suite.json || option == 'j';
        suite.store = option == 'i' ? optarg : suite.store;
        if (option == 's')
            *APPEND(call->arena, suite.sets) = optarg;
        else if (option == 'u' || option == 'c')
            *APPEND(call->arena, suite.run_options) =
                arena_format(call->arena, "--%s=%s", option == 'u' ? "user" : "cgroup", optarg);
    }
    if (optind == call->argc)
        return command_misused(call, "name a policy");

    const policy_files files =
        policy_files_compile(call->arena, call->argv + optind, (size_t)(call->argc - optind));
    suite.results = json_array();
    const int status = try_policies(call, &suite, files);
    json_decref(suite.results);
    return status;
}

const struct command command_test = {
    .name = "test",
    .summary = "Check a policy's `expect` rules",
    .usage =
        "POLICY... [--set NAME=PATH] [--store DIR] [--json] [--live [--user USER] [--cgroup DIR]]",
    .details = "The status is 1 if an expectation fails. Without --live, the policy's paths and\n"
               "commands need not be on this host. A file that another of the files uses is\n"
               "tested as part of that one.\n\n"
               "  --set NAME=PATH  give a parameter its value, as at launch\n"
               "  --store DIR      look for the policy's image in DIR, as at launch\n"
               "  --live           also ask the kernel, inside the real sandbox. This changes no\n"
               "                   file, runs no command and sends nothing off the machine\n"
               "  --user, --cgroup as for ambit-run\n"
               "  --json           print the results as JSON\n",
    .example = "ambit test agent.ambit --live",
    .run = run,
};

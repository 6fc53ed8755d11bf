/* `ambit test` checks a policy's `expect` rules, and with `--live` also puts them to the kernel. */
#include "compiler/base/diagnostics_report.h"
#include "compiler/base/text.h"
#include "compiler/cli/command.h"
#include "compiler/review/explain/explain_print.h"
#include "compiler/review/explain/live.h"

struct suite {
    struct arena *arena;
    text_list sets;
    text_list launch; /* the policy and the options for `ambit run` */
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

static enum verdict wanted_by(const struct expectation *expectation)
{
    static const enum verdict verdicts[] = {
        [EXPECT_DENY] = VERDICT_DENY, [EXPECT_ALLOW] = VERDICT_ALLOW, [EXPECT_ASK] = VERDICT_ASK};
    return verdicts[expectation->verdict];
}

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
    const struct expectation *expectation = test->expectation;
    const char *line = arena_format(arena, "%s:%u: expect %s %s", expectation->span.source->path,
                                    expectation->span.line, verdict_name(wanted_by(expectation)),
                                    expectation->text);
    (void)printf("%-4s %s\n", test->holds ? "ok" : "FAIL", shown(arena, line));
    if (!test->holds) {
        if (*expectation->reason != '\0')
            print_detail(arena, "expected", expectation->reason, stdout);
        print_detail(arena, "policy", verdict_name(test->answer.verdict), stdout);
        print_answer(&test->answer, stdout);
    }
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
        "{ss si ss sb so so?}", "file", shown(suite->arena, expectation->span.source->path), "line",
        (int)expectation->span.line, "expected", verdict_name(wanted_by(expectation)), "holds",
        test->holds, "policy", answer_json(&test->answer, expectation->text), "kernel", live);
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

    /* What a guard asks about meets both `expect ask` and `expect deny`. */
    const enum verdict wanted = expectation->verdict == EXPECT_ASK && test.answer.guard_asks
                                    ? VERDICT_DENY
                                    : wanted_by(expectation);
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

static int conclude(const struct suite *suite, const struct host_view *host_view)
{
    if (suite->json) {
        print_document(json_pack("{sI sI sO so}", "passed", (json_int_t)suite->passed, "failed",
                                 (json_int_t)suite->failed, "expectations", suite->results,
                                 "missing", texts_json(suite->arena, host_view->missing)),
                       stdout);
    } else {
        print_missing(host_view, stdout);
        (void)printf("%zu passed, %zu failed", suite->passed, suite->failed);
        if (suite->live)
            (void)printf("; the kernel confirmed %zu", suite->confirmed);
        (void)puts(suite->passed + suite->failed == 0 ? "; the policy has no `expect` rule" : "");
    }
    if (suite->failed > suite->unanswered)
        return STATUS_NO;
    return suite->unanswered > 0 ? STATUS_CANNOT_ANSWER : STATUS_YES;
}

static int try_policy(const struct invocation *call, struct suite *suite, const char *path)
{
    const struct compilation *result = compile_file(call->arena, path, ARCH_NATIVE);
    report_errors(&result->diagnostics, stderr);
    if (result->bytes == NULL)
        return STATUS_CANNOT_ANSWER;
    struct host_view *host_view = host_view_open(call->arena, path, result, suite->sets);
    FOR_EACH(expectation, result->expectations)
        if (!try_expectation(suite, host_view, expectation))
            return command_fail(call, "`--live` needs a host on which the policy can be launched");
    return conclude(suite, host_view);
}

static int run(const struct invocation *call)
{
    static const struct option options[] = {
        {"set", required_argument, NULL, 's'},    {"user", required_argument, NULL, 'u'},
        {"cgroup", required_argument, NULL, 'c'}, {"live", no_argument, NULL, 'l'},
        {"json", no_argument, NULL, 'j'},         {0},
    };
    struct suite suite = {.arena = call->arena};
    text_list passed_on = {0};
    for (int option; (option = command_option(call, "", options)) != OPTIONS_END;) {
        if (option == OPTION_REFUSED)
            return STATUS_CANNOT_ANSWER;
        suite.live = suite.live || option == 'l';
        suite.json = suite.json || option == 'j';
        if (option == 's')
            *APPEND(call->arena, suite.sets) = optarg;
        for (const struct option *known = options; known->has_arg; known++)
            if (known->val == option)
                *APPEND(call->arena, passed_on) =
                    arena_format(call->arena, "--%s=%s", known->name, optarg);
    }
    const char *path = command_operand(call, "a policy");
    if (path == NULL)
        return STATUS_CANNOT_ANSWER;
    *APPEND(call->arena, suite.launch) = path;
    FOR_EACH(option, passed_on)
        *APPEND(call->arena, suite.launch) = *option;

    suite.results = json_array();
    const int status = try_policy(call, &suite, path);
    json_decref(suite.results);
    return status;
}

const struct command command_test = {
    .name = "test",
    .summary = "Check a policy's `expect` rules",
    .usage = "POLICY [--set NAME=PATH] [--json] [--live [--user USER] [--cgroup DIR]]",
    .details = "The status is 1 if an expectation fails. Without --live, the policy's paths and\n"
               "commands need not be on this host.\n\n"
               "  --set NAME=PATH  give a parameter its value, as at launch\n"
               "  --live           also ask the kernel, inside the real sandbox. This changes no\n"
               "                   file, runs no command and sends nothing off the machine\n"
               "  --user, --cgroup as for ambit-run\n"
               "  --json           print the results as JSON\n",
    .example = "ambit test agent.ambit --live",
    .run = run,
};

#include "compiler/base/buffer.h"
#include "compiler/cli/command.h"
#include "compiler/explain/live.h"
#include "compiler/explain/print.h"
#include "compiler/report/report.h"

struct trial {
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

struct finding {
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

static void print_finding(const struct trial *trial, const struct finding *finding)
{
    struct arena *arena = trial->arena;
    const struct expectation *expectation = finding->expectation;
    const char *line =
        arena_format(arena, "%s:%u: expect %s %s", expectation->span.source->path,
                     expectation->span.line, verdict_name(expectation->allow), expectation->text);
    (void)printf("%-4s %s\n", finding->holds ? "ok" : "FAIL", shown(arena, line));
    if (!finding->holds) {
        if (*expectation->reason != '\0')
            print_detail(arena, "expected", expectation->reason, stdout);
        print_detail(arena, "policy", verdict_name(finding->answer.verdict), stdout);
        print_answer(&finding->answer, stdout);
    }
    if (trial->live)
        print_detail(arena, "kernel", describe_live(arena, &finding->live), stdout);
}

static json_t *finding_json(const struct trial *trial, const struct finding *finding)
{
    const struct expectation *expectation = finding->expectation;
    json_t *live = !trial->live
                       ? NULL
                       : json_pack("{ss ss}", "verdict", verdict_name(finding->live.verdict),
                                   "detail", shown(trial->arena, finding->live.detail));
    return json_pack(
        "{ss si ss sb so so?}", "file", shown(trial->arena, expectation->span.source->path), "line",
        (int)expectation->span.line, "expected", verdict_name(expectation->allow), "holds",
        finding->holds, "policy", answer_json(&finding->answer, expectation->text), "kernel", live);
}

/* Returns false if the sandbox does not start. */
static bool try_expectation(struct trial *trial, struct scene *scene,
                            const struct expectation *expectation)
{
    const enum verdict wanted = expectation->allow ? VERDICT_ALLOW : VERDICT_DENY;
    struct finding finding = {.expectation = expectation,
                              .answer = answer_request(scene, &expectation->request),
                              .live.verdict = VERDICT_UNKNOWN};
    if (trial->live)
        finding.live = live_ask(&finding.answer, trial->launch);
    if (finding.live.broken)
        return false;

    const bool asked = finding.live.verdict != VERDICT_UNKNOWN;
    finding.holds = finding.answer.verdict == wanted && (!asked || finding.live.verdict == wanted);
    trial->passed += finding.holds;
    trial->failed += !finding.holds;
    trial->confirmed += finding.holds && asked;
    trial->unanswered += finding.answer.verdict == VERDICT_UNKNOWN;
    if (trial->json)
        json_array_append_new(trial->results, finding_json(trial, &finding));
    else
        print_finding(trial, &finding);
    return true;
}

static int conclude(const struct trial *trial, const struct scene *scene)
{
    if (trial->json) {
        print_document(json_pack("{sI sI sO so}", "passed", (json_int_t)trial->passed, "failed",
                                 (json_int_t)trial->failed, "expectations", trial->results,
                                 "missing", texts_json(trial->arena, scene->lacks)),
                       stdout);
    } else {
        print_lacks(scene, stdout);
        (void)printf("%zu passed, %zu failed", trial->passed, trial->failed);
        if (trial->live)
            (void)printf("; the kernel confirmed %zu", trial->confirmed);
        (void)puts(trial->passed + trial->failed == 0 ? "; the policy has no `expect` rule" : "");
    }
    if (trial->failed > trial->unanswered)
        return STATUS_NO;
    return trial->unanswered > 0 ? STATUS_CANNOT_ANSWER : STATUS_YES;
}

static int try_policy(const struct invocation *call, struct trial *trial, const char *path)
{
    const struct compilation *result = compile_file(call->arena, path, ARCH_NATIVE);
    report_errors(&result->diagnostics, stderr);
    if (result->bytes == NULL)
        return STATUS_CANNOT_ANSWER;
    struct scene *scene = scene_open(call->arena, path, result, trial->sets);
    FOR_EACH(expectation, result->expectations)
        if (!try_expectation(trial, scene, expectation))
            return command_fail(call, "`--live` needs a host on which the policy can be launched");
    return conclude(trial, scene);
}

static int run(const struct invocation *call)
{
    static const struct option options[] = {
        {"set", required_argument, NULL, 's'},    {"user", required_argument, NULL, 'u'},
        {"cgroup", required_argument, NULL, 'c'}, {"live", no_argument, NULL, 'l'},
        {"json", no_argument, NULL, 'j'},         {0},
    };
    struct trial trial = {.arena = call->arena};
    text_list passed_on = {0};
    for (int option; (option = command_option(call, "", options)) != OPTIONS_END;) {
        if (option == OPTION_REFUSED)
            return STATUS_CANNOT_ANSWER;
        trial.live = trial.live || option == 'l';
        trial.json = trial.json || option == 'j';
        if (option == 's')
            *APPEND(call->arena, trial.sets) = optarg;
        for (const struct option *known = options; known->has_arg; known++)
            if (known->val == option)
                *APPEND(call->arena, passed_on) =
                    arena_format(call->arena, "--%s=%s", known->name, optarg);
    }
    const char *path = command_operand(call, "a policy");
    if (path == NULL)
        return STATUS_CANNOT_ANSWER;
    *APPEND(call->arena, trial.launch) = path;
    FOR_EACH(option, passed_on)
        *APPEND(call->arena, trial.launch) = *option;

    trial.results = json_array();
    const int status = try_policy(call, &trial, path);
    json_decref(trial.results);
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

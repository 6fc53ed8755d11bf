/* `ambit log` selects, sums up or verifies the records of an audit log. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "compiler/base/text.h"
#include "compiler/cli/command.h"
#include "compiler/front/values/quantity.h"
#include "compiler/tools/log/log_source.h"
#include "compiler/tools/log/query.h"

#define EVENTS                                                                                     \
    "start,run,lookup,connect,close,listen,request,read,write,syscall,answer,limit,lost,exit"

struct log_config {
    struct query query;
    bool records;
    bool follow;
    bool verify;
    bool last;
};

/* Records spell their times so that they sort as text. */
static const char *parse_since(struct arena *arena, const char *text)
{
    static const char *const formats[] = {"%Y-%m-%dT%TZ", "%Y-%m-%dT%RZ", "%Y-%m-%dT%T",
                                          "%Y-%m-%dT%R",  "%Y-%m-%d %T",  "%Y-%m-%d %R",
                                          "%Y-%m-%d"};
    struct tm parts = {0};
    uint64_t ago = 0;
    bool found = quantity_parse(arena, QUANTITY_DURATION, text, &ago) == NULL;
    if (found) {
        const time_t now = time(NULL);
        const time_t then = ago / 1000 < (uint64_t)now ? now - (time_t)(ago / 1000) : 0;
        gmtime_r(&then, &parts);
    }
    for (size_t i = 0; i < COUNT_OF(formats) && !found; i++) {
        parts = (struct tm){0};
        const char *rest = strptime(text, formats[i], &parts);
        found = rest != NULL && *rest == '\0';
    }
    char spelt[32];
    return found ? arena_copy(arena, spelt, strftime(spelt, sizeof(spelt), "%FT%T", &parts)) : NULL;
}

static bool add_events(const struct invocation *call, struct query *query, const char *list)
{
    char *rest = lower_case(call->arena, list);
    for (const char *name; (name = strsep(&rest, ",")) != NULL;) {
        const char *item = arena_format(call->arena, ",%s,", name);
        if (strstr("," EVENTS ",", item) == NULL) {
            command_fail(call, "unknown event `%s`; the events are " EVENTS, name);
            return false;
        }
        query->events =
            arena_format(call->arena, "%s%s", query->events == NULL ? "" : query->events, item);
    }
    return true;
}

static bool take_option(const struct invocation *call, struct log_config *config, int option)
{
    struct query *query = &config->query;
    config->records |= strchr("rdemf", option) != NULL;
    config->follow |= option == 'f';
    config->verify |= option == 'v';
    config->last |= option == 'l';
    query->json |= option == 'j';
    query->all |= option == 'a';
    query->denied |= option == 'd';
    if (option == 'i')
        query->run = lower_case(call->arena, optarg);
    if (option == 'm')
        query->match = optarg;
    if (option == 's' && (query->since = parse_since(call->arena, optarg)) == NULL) {
        command_fail(call,
                     "--since takes a time such as 10min, or a date in UTC such as "
                     "2030-01-31T09:00, not `%s`",
                     optarg);
        return false;
    }
    return option == 'e' ? add_events(call, query, optarg) : option != OPTION_REFUSED;
}

static const char *conflict_in(const struct log_config *config)
{
    const struct query *query = &config->query;
    if (config->verify && (config->records || query->json || query->since != NULL))
        return "--verify checks whole runs: it goes only with --run or --last";
    if (config->last && query->run != NULL)
        return "give --run or --last, not both";
    return NULL;
}

static int answer(const struct invocation *call, struct log_config *config, const char *path,
                  int file)
{
    struct query *query = &config->query;
    struct stat status;
    if (config->follow &&
        (file == STDIN_FILENO || fstat(file, &status) < 0 || !S_ISREG(status.st_mode)))
        return command_fail(call, "--follow needs the name of a regular file");
    const char *fault = config->last ? log_find_last(call->arena, file, &query->run) : NULL;
    query->kind = config->records ? QUERY_RECORDS : QUERY_SUMMARY;
    if (config->verify)
        query->kind = QUERY_VERIFY;
    query_begin(query);
    if (fault == NULL)
        fault = config->follow ? log_follow(path, file, &query->reader, stdout)
                               : log_read(file, &query->reader);
    return fault == NULL ? query_end(query)
                         : command_fail(call, "cannot read `%s`: %s", path, fault);
}

static int run(const struct invocation *call)
{
    static const struct option options[] = {
        {"records", no_argument, NULL, 'r'},     {"denied", no_argument, NULL, 'd'},
        {"event", required_argument, NULL, 'e'}, {"match", required_argument, NULL, 'm'},
        {"follow", no_argument, NULL, 'f'},      {"verify", no_argument, NULL, 'v'},
        {"run", required_argument, NULL, 'i'},   {"last", no_argument, NULL, 'l'},
        {"since", required_argument, NULL, 's'}, {"json", no_argument, NULL, 'j'},
        {"all", no_argument, NULL, 'a'},         {0},
    };
    static struct log_config config;
    config.query = (struct query){.out = stdout, .errors = stderr};
    for (int option; (option = command_option(call, "f", options)) != OPTIONS_END;)
        if (!take_option(call, &config, option))
            return STATUS_CANNOT_ANSWER;
    const char *path = command_operand(call, "an audit log");
    if (path == NULL)
        return STATUS_CANNOT_ANSWER;
    if (conflict_in(&config) != NULL)
        return command_misused(call, "%s", conflict_in(&config));

    const int file =
        strcmp(path, "-") == 0 ? STDIN_FILENO : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (file < 0)
        return command_fail(call, "cannot read `%s`: %s", path, strerror(errno));
    return answer(call, &config, path, file);
}

const struct command command_log = {
    .name = "log",
    .summary = "Report what the runs in an audit log did, or verify the log",
    .usage = "FILE [OPTION]...",
    .details =
        "Sums each run up: commands, hosts, requests, refusals and limits. FILE may be `-`.\n\n"
        "  --run ID, --last   only this run (the start of its id will do), or the latest\n"
        "  --since WHEN       only from 10min ago, or from 2030-01-31T09:00 (UTC)\n"
        "  --all              every row of a table, not the ten most frequent\n"
        "  --json             one JSON object a line\n"
        "  --records          list the records instead; so do the next four\n"
        "  --denied           only refusals\n"
        "  --event KIND,...   only these: run, lookup, connect, limit, exit and so on\n"
        "  --match TEXT       only records whose line holds TEXT\n"
        "  -f, --follow       go on listing records as they are written\n"
        "  --verify           check each run's hash chain; status 1 if one is not whole\n\n"
        "The status is 1 if nothing is selected, and 2 if a line is not a record.\n",
    .example = "ambit log audit.jsonl --last --denied",
    .run = run,
};

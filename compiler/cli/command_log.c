/* `ambit log` selects, sums up, converts or verifies the records of audit logs. */
#include "compiler/base/log/log_source.h"
#include "compiler/cli/log_options.h"
#include "compiler/tools/log/query.h"

#define EVENTS                                                                                     \
    "start,refused,run,joined,handed_out,lookup,connect,close,listen,request,response,read,write," \
    "syscall,"                                                                                     \
    "answer,limit,lost,exit"

struct log_config {
    struct query query;
    bool records;
    bool follow;
    bool verify;
    bool last;
};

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
    config->records |= strchr("rdemfo", option) != NULL;
    config->follow |= option == 'f';
    config->verify |= option == 'v';
    config->last |= option == 'l';
    query->json |= option == 'j';
    query->ocsf |= option == 'o';
    query->all |= option == 'a';
    query->denied |= option == 'd';
    if (option == 'i')
        query->run = lower_case(call->arena, optarg);
    if (option == 'm')
        query->match = optarg;
    if (!take_filter_option(call, &query->filter, option))
        return false;
    return option == 'e' ? add_events(call, query, optarg) : option != OPTION_REFUSED;
}

static const char *conflict_in(const struct log_config *config)
{
    const struct query *query = &config->query;
    if (config->verify && (config->records || query->json || query->filter.since != NULL ||
                           query->filter.until != NULL))
        return "--verify checks whole runs: it goes only with --run, --last or --label";
    if (query->json && query->ocsf)
        return "give --json or --ocsf, not both";
    if (config->last && query->run != NULL)
        return "give --run or --last, not both";
    return NULL;
}

struct latest_run {
    const struct log_filter *filter;
    char id[RUN_DIGITS + 1];
};

static void note_start(void *context, const struct entry *entry)
{
    struct latest_run *latest = context;
    const struct value *record = entry->record;
    if ((has_text(record, "event", "start") || has_text(record, "event", "refused")) &&
        filter_admits_labels(latest->filter, record) &&
        filter_admits_times(&(struct log_filter){.until = latest->filter->until},
                            text_in(record, "time"), ""))
        memcpy(latest->id, text_in(record, "run"), RUN_DIGITS);
}

static const char *select_last(struct arena *arena, text_list paths, struct query *query)
{
    struct latest_run *latest = arena_alloc(arena, 1, sizeof(*latest));
    struct log_reader reader = {.take = note_start, .context = latest};
    latest->filter = &query->filter;
    const char *failure = log_read(arena, paths, true, &reader);
    log_reader_end(&reader);
    query->run = latest->id;
    return failure;
}

static int answer(const struct invocation *call, struct log_config *config, text_list paths)
{
    struct query *query = &config->query;
    const char *failure = config->last ? select_last(call->arena, paths, query) : NULL;
    query->kind = config->records ? QUERY_RECORDS : QUERY_SUMMARY;
    if (config->verify)
        query->kind = QUERY_VERIFY;
    query_begin(query);
    if (failure == NULL)
        failure = config->follow ? log_follow(call->arena, paths.items[0], &query->reader, stdout)
                                 : log_read(call->arena, paths, false, &query->reader);
    return failure == NULL ? query_end(query) : command_fail(call, "%s", failure);
}

static int run(const struct invocation *call)
{
    static const struct option options[] = {
        {"records", no_argument, NULL, 'r'},
        {"denied", no_argument, NULL, 'd'},
        {"event", required_argument, NULL, 'e'},
        {"match", required_argument, NULL, 'm'},
        {"follow", no_argument, NULL, 'f'},
        {"verify", no_argument, NULL, 'v'},
        {"run", required_argument, NULL, 'i'},
        {"last", no_argument, NULL, 'l'},
        {"ocsf", no_argument, NULL, 'o'},
        {"json", no_argument, NULL, 'j'},
        {"all", no_argument, NULL, 'a'},
        {"label", required_argument, NULL, 'L'},
        {"since", required_argument, NULL, 'S'},
        {"until", required_argument, NULL, 'U'},
        {0},
    };
    static struct log_config config;
    config.query = (struct query){.out = stdout, .errors = stderr};
    for (int option; (option = command_option(call, "f", options)) != OPTIONS_END;)
        if (!take_option(call, &config, option))
            return STATUS_CANNOT_ANSWER;
    if (optind == call->argc)
        return command_misused(call, "name an audit log");
    if (conflict_in(&config) != NULL)
        return command_misused(call, "%s", conflict_in(&config));
    if (config.follow && optind + 1 < call->argc)
        return command_misused(call, "--follow takes one file");
    return answer(call, &config, operands_from(call, optind));
}

const struct command command_log = {
    .name = "log",
    .summary = "Report what the runs in an audit log did, or verify the log",
    .usage = "FILE... [OPTION]...",
    .details = "Sums each run up: commands, hosts, requests, refusals and limits. A FILE may be\n"
               "compressed, or `-`. Files are read oldest first, whatever their order here.\n\n"
               "  --run ID, --last   only this run (the start of its id will do), or the "
               "latest\n" FILTER_HELP
               "  --all              every row of a table, not the ten most frequent\n"
               "  --json             one JSON object a line\n"
               "  --records          list the records instead; so do the next five\n"
               "  --denied           only refusals\n"
               "  --event KIND,...   only these: run, lookup, connect, limit, exit and so on\n"
               "  --match TEXT       only records whose line holds TEXT\n"
               "  --ocsf             print them as OCSF events, one JSON object a line\n"
               "  -f, --follow       go on listing records as they are written\n"
               "  --verify           check each run's hash chain; status 1 if one is not whole\n\n"
               "The status is 1 if nothing is selected, and 2 if a line is not a record.\n",
    .example = "ambit log audit.jsonl* --label agent=a7 --since yesterday",
    .run = run,
};

/* This header joins the files of a replay that each decide some kinds of record. */
#pragma once

#include "compiler/review/explain/request_answer.h"
#include "compiler/review/replay/replay.h"

struct budget_use {
    uint64_t count;
    uint64_t sent;
};

/* What is known about a run that is not over. */
struct replayed_run {
    char id[RUN_DIGITS + 1];
    bool has_start;
    bool is_traced;
    bool is_selected; /* some record of it is */
    bool lacks_connections;
    struct run_roots roots;
    struct budget_use *budgets; /* for each origin, or NULL */
    json_t *inspected; /* NAME:PORT that the policy inspects; true once a request to it is seen */
};

/* One record on its way through a replay. */
struct step {
    struct replay *replay;
    const struct policy *policy;
    struct arena *arena; /* for this record alone */
    struct replayed_run *run;
    const struct value *record;
    const char *recorded_rule; /* the text of the rule that decided then, or "" */
    bool was_allowed;
    uint64_t count; /* of events that it stands for */
};

struct decision {
    enum verdict verdict;
    origin_id origin;   /* the rule that decides; ORIGIN_BASELINE if none speaks of it */
    const char *remedy; /* or NULL */
};

/* replay.c. The first marks the rule as used, and returns whether the verdict is news. */
bool step_differs(const struct step *step, const struct decision *decision);
void step_report(const struct step *step, const struct decision *decision, const char *action);
void step_cannot_tell(const struct step *step, const char *sentence);
/* Counts the record against a rule's `total`. Returns false once that is spent. */
bool step_charge(const struct step *step, origin_id origin, uint64_t total);
struct budget_use *step_budget(const struct step *step, origin_id origin);

/* replay_files.c */
void replay_command(const struct step *step);
void replay_file(const struct step *step);

/* replay_network.c */
void replay_connection(const struct step *step);
void replay_close(const struct step *step);
void replay_request(const struct step *step);
void replay_listen(const struct step *step);
void replay_note_unseen_requests(struct replay *replay, const struct replayed_run *run);

/* replay_launch.c */
void replay_start(const struct step *step);
void replay_exit(const struct step *step);

/* coverage.c. Adds the grants that no run used, and the rules that no log can test. */
void replay_add_coverage(struct replay *replay);

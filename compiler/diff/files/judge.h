/* Turns the two rulings on a path into findings, at most one for each rule that is to blame. */
#pragma once

#include "compiler/diff/files/probe.h"

struct judge {
    struct pass *pass;
    struct probe *probe;
    bool apart;             /* each root lies in a directory of its own, as at most launches */
    uint8_t *blamed[SIDES]; /* by origin */
    struct room *rooms; /* by old origin: what the new side puts in a scratch or draft's place */
};

struct judge judge_open(struct pass *pass, struct probe *probe);
/* After `probe_look`. */
void judge_path(struct judge *judge);
/* The same, and then the paths beneath that a changed wildcard singles out. It looks for itself. */
void judge_with_wildcards(struct judge *judge);
void judge_close(struct judge *judge);

/* Whether the home directory is placed where the proof assumes none: among another root's rules. */
bool home_is_unusual(const struct probe *probe);

void sizes_open(struct judge *judge);
void sizes_count(struct judge *judge, const struct ruling *old, const struct ruling *new);
void sizes_close(struct judge *judge);

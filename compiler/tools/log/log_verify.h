/* This module checks each run's hash chain, and says what is wrong where. */
#pragma once

#include <stdio.h>

#include "compiler/base/log/log_reader.h"

struct verifier {
    FILE *out;
    json_t *runs; /* where each chain stands, by id */
    uint64_t problems;
};

void verify_entry(struct verifier *verifier, const struct entry *entry);

/* Prints a line for each run, and frees `runs`. Returns whether all is whole. */
bool verify_finish(struct verifier *verifier);

/*
 * These steps lead from a job's record to rules. Each adds only what the rules before it leave
 * refused.
 */
#pragma once

#include "compiler/tools/learn/propose/proposal.h"

/* All of them, in order. */
void propose_all(struct proposal *proposal);

void propose_base(struct proposal *proposal);
void propose_modules(struct proposal *proposal);

void propose_workspace(struct proposal *proposal);
void propose_writes(struct proposal *proposal);
void propose_reads(struct proposal *proposal);
void propose_directories(struct proposal *proposal);
void propose_links(struct proposal *proposal);
void note_refused_files(struct proposal *proposal);

void propose_search_path(struct proposal *proposal);
void propose_programs(struct proposal *proposal);
void propose_libraries(struct proposal *proposal);

void propose_connections(struct proposal *proposal);
void propose_syscalls(struct proposal *proposal);
void propose_limits(struct proposal *proposal);

/* This module lays a proposal out as a policy file. */
#pragma once

#include "compiler/tools/learn/propose/proposal.h"

const char *print_rules(const struct proposal *proposal);

/* With a heading and the notes. */
const char *print_policy(const struct proposal *proposal, const char *command);

/*
 * This module writes the rule that would allow a refused request, as text to paste into a policy.
 * The workload chose the names in it, so a name that could be read as anything more than itself
 * gets no rule. The monitor and init call it, and neither has privilege.
 */
#pragma once

#include "enforcer/lib/base/launch.h"
#include "enforcer/services/common/report.h"

/* The request in a rule's words, for people to read. For `free`. */
char *suggest_request(const struct report *report);

/* Returns a rule, for `free`; or NULL, with the reason why there is none in `obstacle`. */
char *suggest_rule(const struct launch *launch, const struct report *report, const char **obstacle);

/* `VERB WORD`, quoted where need be, for `free`; or NULL if no rule can spell the word. */
char *suggest_rule_with(const char *verb, const char *word);

/* Whether a refused read or write concerns a path of the host's; else it fails outside too. */
bool suggest_is_about_the_host(const struct report *report);

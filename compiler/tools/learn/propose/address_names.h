/* This module finds the name that the job had in mind when it dialled an address. */
#pragma once

#include "compiler/tools/learn/job_record.h"

struct naming {
    const struct record *record;
    TABLE(struct dns_answer) hosts; /* from the hosts file, if the job read it */
    bool unseen_lookups;            /* the job used a resolver whose answers are not watched */
};

struct naming naming_open(const struct record *record);

struct named {
    const char *name;  /* a valid host name, or NULL */
    const char *other; /* a name that it may as well have been, or NULL */
};

struct named naming_find(const struct naming *naming, const struct connection *connection);

/*
 * This file chooses the workload's cores. Runs learn of each other through byte-range locks on
 * /dev/zero, a file that every user can lock and no program has reason to. The first run on a core
 * locks that core's byte in the first row of MOST_CORES bytes, the second run its byte in the
 * second row, and so on. The kernel drops a lock when the supervisor exits, however it does, so
 * nothing stays on the host. The locks only guide the choice: a run that can get none still gets
 * its cores. The planner calls it with the caller's right to read files, and `ambit` with its
 * user's.
 */
#include "enforcer/services/plan/cores.h"

#include <fcntl.h>
#include <stdlib.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/plan/pool.h"

enum {
    ROWS = 256
};

static bool has(const struct cores *cores, size_t core)
{
    return CPU_ISSET_S(core, sizeof(cores->mask), cores->mask);
}

static bool claim(int locks, size_t row, size_t core)
{
    const struct flock byte = {
        .l_type = F_WRLCK, .l_start = (off_t)(row * MOST_CORES + core), .l_len = 1};
    return row == ROWS || fcntl(locks, F_OFD_SETLK, &byte) == 0;
}

const struct cores *cores_choose(const struct launch *launch)
{
    const struct limit *limit = policy_limit(&launch->bundle.policy, LIMIT_CPU);
    if (limit == NULL)
        return NULL;
    struct cores allowed;
    must(sched_getaffinity(0, sizeof(allowed.mask), allowed.mask), "list the processor's cores");
    const uint64_t available = (uint64_t)CPU_COUNT_S(sizeof(allowed.mask), allowed.mask);
    uint64_t wanted = (limit->value + 999) / 1000;
    if (wanted >= available)
        return pool_copy(&allowed, sizeof(allowed));

    /* The scheduler has just put this process on a core that it found idle, so begin there. */
    const size_t first = (size_t)must(sched_getcpu(), "find the present core");
    struct cores chosen = {0};
    for (size_t turn = 0; wanted > 0; turn++) {
        const size_t core = (first + turn) % MOST_CORES;
        if (has(&allowed, core) && !has(&chosen, core) &&
            claim(launch->descriptors[SLOT_CORE_LOCKS], turn / MOST_CORES, core)) {
            CPU_SET_S(core, sizeof(chosen.mask), chosen.mask);
            wanted--;
        }
    }
    return pool_copy(&chosen, sizeof(chosen));
}

const char *cores_list(const struct cores *cores)
{
    FREEING char *list = format_text("%s", "");
    for (size_t core = 0; core < MOST_CORES; core++) {
        if (!has(cores, core))
            continue;
        const size_t first = core;
        while (has(cores, core + 1))
            core++;
        FREEING char *const before = list;
        list = first == core ? format_text("%s,%zu", before, core)
                             : format_text("%s,%zu-%zu", before, first, core);
    }
    FREEING char *const line = format_text("%s\n", list + 1);
    return pool_text(line);
}

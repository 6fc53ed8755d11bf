/*
 * Keeps `hide`, `protect` and `deny run` in force while the host works in the same directories.
 * The planner does this once it has sent the plan, with the caller's right to read files.
 *
 * A cover is a mount that takes a right away. Linux drops it when the host replaces or removes the
 * file beneath, and no mount can wait on a name. So the watcher has the core's mounter cover the
 * new file, and then works out whether the workload reached that file in the gap, which is the time
 * for which it lay uncovered.
 *
 *   covers.c        the loop
 *   entries.c       the tree of names that the rules lead to
 *   examine.c       looks at what lies at such a name now, and watches it if it is a directory
 *   queues.c        the kernel's queues of events
 *   requests.c      what the watcher asks of the mounter, and tells the clean-up and the user
 *   by_mount.c      judges a gap where fanotify says who did what, which takes privilege
 *   by_order.c      judges a gap from the order of events alone
 *   written_files.c keeps writes from being lost when the host replaces the file of `write FILE`
 */
#pragma once

#include "enforcer/services/plan/plan.h"

/* Lets init start the command once every cover is in place. Returns 0 when the workload is gone. */
int covers_watch(const struct plan *plan, int channel);

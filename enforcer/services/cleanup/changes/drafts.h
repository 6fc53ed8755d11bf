/*
 * The settler's part in a run that has drafts. Its channel to init carries, in this order:
 *
 *   init      MESSAGE_READY   the plan is complete
 *   settler   MESSAGE_GO      the drafts and the changes directory are in order
 *   init      MESSAGE_READY   once for each draft, with its upper layer, if changes are kept
 *   init      MESSAGE_READY   the sandbox's files are built
 */
#pragma once

#include "enforcer/services/plan/plan.h"

/* Fails if the run must not start. Returns NULL if there will be no changes to keep. */
struct drafts *drafts_begin(const struct launch *launch, const struct plan *plan, int init);

/* Call only once the workload is gone. Returns false if changes were lost, and has said so. */
bool drafts_keep(struct drafts *drafts);

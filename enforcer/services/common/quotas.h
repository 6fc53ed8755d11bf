/*
 * This module names the kernel's quota behind a failure, and says how to raise it. The kernel
 * reports a spent quota with an errno that says little or misleads, such as "No space left on
 * device" for too many namespaces, and almost any call can meet one. So this is applied to every
 * failure of a service, and to the core's. It runs in any service that fails, with that service's
 * rights, and only reads /proc and /sys.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * If the reason in `message` is a spent quota, writes the cause and the remedy after it. In a
 * `fatal` message they replace a remedy that was meant for other reasons.
 */
void quotas_explain(char *message, size_t size, bool fatal);

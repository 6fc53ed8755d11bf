/*
 * The way to the gate where eBPF cannot steer. It runs rootless only, with the capabilities of the
 * sandbox's own user namespace and none on the host.
 */
#pragma once

#include "enforcer/lib/bundle/bundle.h"

/*
 * Has nftables send every TCP connection that leaves the sandbox's loopback, or goes to a granted
 * port of the host's, to `port` on the loopback of this family. Returns -1 with errno set.
 */
int redirect_to(const struct bundle *bundle, int family, uint16_t port);

/*
 * Redirection rests on connection tracking, which forgets a quiet connection: a half-closed one
 * after 60 s. Its packets would then go astray. This lengthens the timeouts of the calling thread's
 * network namespace, and of no other. `settings` is a descriptor of /proc/sys.
 */
void redirect_keep_connections(int settings);

/*
 * For kernels without nftables: lists the ports that the policy grants, each of which then needs a
 * listener of its own. Fails if there are more than `most`.
 */
size_t granted_ports(const struct policy *policy, uint16_t *ports, size_t most);

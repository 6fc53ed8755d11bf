/*
 * This file is the service that decides whether a bundle is trusted. The core has opened the two
 * files, and waits for this service's answer before it parses the bundle. Where the launch has
 * privilege this runs as nobody. Through sudo, the signature comes from a user who is not trusted.
 */
#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/common/service_rights.h"
#include "enforcer/services/verify/signature.h"
#include "enforcer/services/verify/signers.h"

static struct cursor read_slot(const struct launch *launch, enum slot slot, size_t limit)
{
    size_t size = 0;
    const char *text = read_all(launch->descriptors[slot], limit, &size);
    return (struct cursor){.next = (const uint8_t *)text, .left = size};
}

int verify_serve(struct launch *launch, int channel)
{
    const struct file_rules rules = service_files(SERVICE_VERIFY);
    file_rules_allow(&rules, "/etc/localtime", RIGHT_READ_FILE); /* for a signer's dates */
    service_confine_files(SERVICE_VERIFY, &rules);
    service_confine_calls(SERVICE_VERIFY, 0);

    const char *bundle = launch->options.bundle;
    const char *trust = launch->options.trust;
    const char *signers_path = trust != NULL ? trust : MACHINE_SIGNERS;
    const struct cursor signers = read_slot(launch, SLOT_SIGNERS, SIGNERS_MAX_SIZE);
    if (signers.next == NULL)
        fail("%s %s: %m", trust != NULL ? "--trust" : "cannot read", signers_path);
    const struct cursor signature = read_slot(launch, SLOT_SIGNATURE, SIGNATURE_MAX_SIZE);
    if (signature.next == NULL)
        fail("%s demands a signature, and %s.sig cannot be read: %m; sign a compiled bundle with "
             "`ssh-keygen -Y sign -n " SIGNATURE_NAMESPACE " -f KEY BUNDLE`",
             signers_path, bundle);

    uint8_t key[KEY_SIZE];
    const char *fault = signature_verify(
        signature, (struct cursor){.next = launch->bytes, .left = launch->size}, key);
    if (fault != NULL)
        fail("cannot use the signature %s.sig: %s", bundle, fault);
    const struct key_trust signer = signers_check(signers, key, time(NULL));
    if (signer.fault != NULL && signer.line == 0)
        fail("the bundle %s is not trusted: %s: %s", bundle, signers_path, signer.fault);
    if (signer.fault != NULL)
        fail("the bundle %s is not trusted: %s:%zu: %s", bundle, signers_path, signer.line,
             signer.fault);
    channel_send(channel, MESSAGE_READY, 0, -1);
    return 0;
}

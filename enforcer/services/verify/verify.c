/*
 * This file is the service that decides whether a bundle is trusted. The core has opened the two
 * files, and waits for this service's answer before it parses the bundle. Where the launch has
 * privilege this runs as nobody. Through sudo, the signature comes from a user who is not trusted.
 */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/trust/ssh_keygen.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/common/service_rights.h"

/*
 * Beside the time zone, for a signer's dates, these are what `ssh-keygen` needs. It stops unless it
 * finds its user's name, and for a rootless launch that may be known only to a daemon.
 */
static void confine_verify(const struct launch *launch)
{
    static const char *const programs[] = {SSH_KEYGEN, "/lib", "/lib64", "/usr/lib", "/usr/lib64"};
    static const char *const settings[] = {"/etc", "/etc/localtime", "/usr"};
    static const char *const daemons[] = {"/run", "/var/lib/sss"};
    const struct file_rules rules = service_files(SERVICE_VERIFY);
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        file_rules_allow(&rules, programs[i], RIGHT_READ_FILE | RIGHT_EXECUTE);
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        file_rules_allow(&rules, settings[i], RIGHT_READ_FILE);
    for (size_t i = 0; i < COUNT_OF(daemons) && !launch->privileged; i++)
        file_rules_allow(&rules, daemons[i], RIGHT_RESOLVE_UNIX);
    file_rules_allow(&rules, "/dev/null", RIGHT_READ_FILE | RIGHT_WRITE_FILE);
    service_confine_files(SERVICE_VERIFY, &rules);
    service_confine_calls(SERVICE_VERIFY, launch->privileged ? 0 : NEEDS_TO_LOOK_UP_USERS);
}

static struct cursor read_slot(const struct launch *launch, enum slot slot, size_t limit)
{
    size_t size = 0;
    const char *text = read_all(launch->descriptors[slot], limit, &size);
    return (struct cursor){.next = (const uint8_t *)text, .left = size};
}

/* For the audit log. */
static void send_signer(int channel, const char *name)
{
    CLOSING const int file = must(memfd_create("ambit", MFD_CLOEXEC), "note the signer's name");
    must(write_all(file, name, strlen(name)), "note the signer's name");
    must(lseek(file, 0, SEEK_SET), "note the signer's name");
    service_fill_slot(channel, SLOT_SIGNER, file);
}

int verify_serve(struct launch *launch, int channel)
{
    confine_verify(launch);
    const char *trust = launch->options.trust;
    struct signed_bundle files = {.bundle_path = launch->options.bundle,
                                  .signers_path = trust != NULL ? trust : MACHINE_SIGNERS,
                                  .bundle = {.next = launch->bytes, .left = launch->size}};
    files.signers = read_slot(launch, SLOT_SIGNERS, SIGNERS_MAX_SIZE);
    if (files.signers.next == NULL)
        fail("%s %s: %m", trust != NULL ? "--trust" : "cannot read", files.signers_path);
    files.signature = read_slot(launch, SLOT_SIGNATURE, SIGNATURE_MAX_SIZE);
    if (files.signature.next == NULL)
        fail("%s demands a signature, and %s.sig cannot be read: %m; " SIGNING_ADVICE,
             files.signers_path, files.bundle_path);

    const struct trust_verdict verdict = trust_check(&files);
    if (verdict.answer != TRUST_GRANTED)
        fail("%s", verdict.text);
    if (launch->options.audit != NULL)
        send_signer(channel, verdict.text);
    channel_send(channel, MESSAGE_READY, 0, -1);
    return 0;
}

/*
 * `ambit verify` says whether a launch with the same options would accept a bundle now. It calls
 * the functions that the launch does.
 */
#include <sodium/utils.h>
#include <stdio.h>

#include "compiler/base/file_io.h"
#include "compiler/cli/command.h"
#include "enforcer/lib/base/printable.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/lib/trust/trust.h"
#include "enforcer/lib/trust/withdrawal.h"

struct verify_config {
    const char *bundle;
    const char *trust;
    const char *revoked; /* or NULL */
};

/* Prints the cause of any verdict but a grant. Takes its text over, and returns its status. */
static int conclude(const struct invocation *call, struct trust_verdict verdict)
{
    FREEING char *const cause = verdict.text;
    if (verdict.answer == TRUST_GRANTED)
        return STATUS_YES;
    (void)command_fail(call, "%s", cause);
    return verdict.answer == TRUST_REFUSED ? STATUS_NO : STATUS_CANNOT_ANSWER;
}

/* Returns NULL, or why it cannot be read. */
static const char *read_content(struct arena *arena, const char *path, size_t limit,
                                struct cursor *content)
{
    struct file file = {0};
    const char *fault = file_read(arena, path, limit, &file);
    *content = (struct cursor){.next = (const uint8_t *)file.bytes, .left = file.size};
    return fault;
}

static void print_fact(const char *title, const char *text)
{
    char safe[4096];
    (void)printf("%-10s%s\n", title, printable(text, safe, sizeof(safe)));
}

static int check_withdrawal(const struct invocation *call, const struct verify_config *config,
                            struct cursor bytes, const char *signer)
{
    struct bundle bundle;
    const char *fault = bundle_read(bytes.next, bytes.left, &bundle);
    if (fault != NULL)
        return command_fail(call, "cannot use the bundle %s: %s", config->bundle, fault);
    int status = STATUS_YES;
    if (config->revoked != NULL)
        status = conclude(call, withdrawal_check_file(bytes, config->bundle, config->revoked));
    if (status == STATUS_YES)
        status = conclude(call, withdrawal_check_date(&bundle, config->bundle));
    if (status != STATUS_YES)
        return status;

    char checksum[2 * BUNDLE_HASH_SIZE + 1];
    FREEING char *const date = withdrawal_date(&bundle);
    print_fact("Signer", signer);
    print_fact("Checksum",
               sodium_bin2hex(checksum, sizeof(checksum), bundle.checksum, BUNDLE_HASH_SIZE));
    print_fact("Expires", date != NULL ? date : "never");
    print_fact("Revoked", config->revoked != NULL ? "no" : "not checked, without --revoked");
    return STATUS_YES;
}

static int verify(const struct invocation *call, const struct verify_config *config)
{
    struct arena *arena = call->arena;
    struct signed_bundle files = {.bundle_path = config->bundle, .signers_path = config->trust};
    const char *fault = read_content(arena, config->bundle, BUNDLE_MAX_SIZE, &files.bundle);
    if (fault != NULL)
        return command_fail(call, "cannot read the bundle %s: %s", config->bundle, fault);
    fault = read_content(arena, config->trust, SIGNERS_MAX_SIZE, &files.signers);
    if (fault != NULL)
        return command_fail(call, "--trust %s: %s", config->trust, fault);
    const char *signature = arena_format(arena, "%s.sig", config->bundle);
    fault = read_content(arena, signature, SIGNATURE_MAX_SIZE, &files.signature);
    if (fault != NULL) {
        (void)command_fail(call, "cannot read %s: %s; " SIGNING_ADVICE, signature, fault);
        return STATUS_NO;
    }

    const struct trust_verdict verdict = trust_check(&files);
    if (verdict.answer != TRUST_GRANTED)
        return conclude(call, verdict);
    FREEING char *const signer = verdict.text;
    return check_withdrawal(call, config, files.bundle, signer);
}

static int run(const struct invocation *call)
{
    static const struct option options[] = {
        {"trust", required_argument, NULL, 't'},
        {"revoked", required_argument, NULL, 'r'},
        {0},
    };
    struct verify_config config = {0};
    for (int option; (option = command_option(call, "", options)) != OPTIONS_END;) {
        if (option == OPTION_REFUSED)
            return STATUS_CANNOT_ANSWER;
        const char **path = option == 't' ? &config.trust : &config.revoked;
        if (*path != NULL)
            return command_misused(call, "%s is given twice; join the files",
                                   option == 't' ? "--trust" : "--revoked");
        *path = optarg;
    }
    config.bundle = command_operand(call, "a bundle");
    if (config.bundle == NULL)
        return STATUS_CANNOT_ANSWER;
    if (config.trust == NULL)
        return command_misused(call, "name the allowed signers with `--trust`");
    return verify(call, &config);
}

const struct command command_verify = {
    .name = "verify",
    .summary = "Check that a bundle is signed, not revoked and not expired",
    .usage = "BUNDLE --trust FILE [--revoked FILE]",
    .details = "The signature is BUNDLE.sig. The status is 1 if ambit-run would now refuse the\n"
               "bundle with the same options. The bundle may be for any architecture.\n\n"
               "  --trust FILE    the allowed signers, as for ssh-keygen\n"
               "  --revoked FILE  the checksums of revoked bundles, one a line\n",
    .example = "ambit verify agent.ambc --trust signers --revoked revoked",
    .run = run,
};

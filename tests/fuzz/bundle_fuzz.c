/*
 * The reader past its checksum, and the listings and decisions of what it accepts. An input is a
 * list of edits to a real bundle, so the target needs no binary seed that would age with the
 * format.
 */
#include <stdlib.h>
#include <string.h>

#include "compiler/back/compile.h"
#include "compiler/review/show/listings.h"
#include "enforcer/lib/match/guard.h"
#include "enforcer/lib/match/host.h"
#include "enforcer/lib/match/http_rules.h"

enum {
    EDIT_SIZE = 3
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct compilation *original(void)
{
    static const char text[] = "ambit 1\nparam w\nwrite $w\nrun ls\nguard ls deny -R\nenv A\n"
                               "connect a.test, *.b.test:80, 192.0.2.0/24\nlisten 80\n"
                               "request GET https://r.test/v1/*\nsecret K for r.test\n"
                               "deny syscall chmod\nlimit memory 1G\nrequire ebpf\n";
    static struct arena arena;
    static const struct compilation *result;
    if (result == NULL)
        result = compile_text(&arena, "p.ambit", text, strlen(text), ARCH_NATIVE);
    if (result->bytes == NULL)
        abort();
    return result;
}

/* Its listing is far slower than all the rest, so it is made only when it can be new. */
static bool edits_seccomp(const struct bundle *bundle)
{
    const seccomp_program was = original()->bundle.seccomp;
    return bundle->seccomp.count != was.count ||
           memcmp(bundle->seccomp.items, was.items, was.count * sizeof(*was.items)) != 0;
}

static void decide(const struct bundle *bundle)
{
    const struct policy *policy = &bundle->policy;
    const struct stand_in *stand_in = stand_in_for_name(bundle, "c.b.test");
    char rule[512];
    origin_id origin = match_name(policy, "a.test", 443).origin;
    policy_cite(policy, origin, rule, sizeof(rule));
    match_dial(bundle, &(struct address){0}, stand_in == NULL ? 443 : 80, PROTOCOL_TCP, &origin);
    policy_cite(policy, origin, rule, sizeof(rule));
    origin = match_request(policy, &(struct http_request){"r.test", 443, "GET", "/v1/x"}).origin;
    policy_cite(policy, origin, rule, sizeof(rule));
    FOR_EACH(guard, policy->guards)
        guard_objects(policy, guard, (const char *[]){"-R", NULL});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const size_t length = original()->size;
    uint8_t *bytes = malloc(length);
    if (bytes == NULL)
        abort();
    memcpy(bytes, original()->bytes, length);
    for (size_t i = 0; i + EDIT_SIZE <= size; i += EDIT_SIZE)
        bytes[(size_t)(data[i] << 8 | data[i + 1]) % length] = data[i + 2];
    bundle_checksum(bytes, length, bytes + offsetof(struct bundle_header, checksum));

    struct bundle bundle;
    if (bundle_read(bytes, length, &bundle) == NULL) {
        list_mounts(&bundle, stdout);
        list_egress(&bundle, stdout);
        decide(&bundle);
        if (edits_seccomp(&bundle))
            list_seccomp(&bundle, stdout);
    }
    free(bytes);
    return 0;
}

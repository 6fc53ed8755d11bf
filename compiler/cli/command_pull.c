/* `ambit pull` puts the image that a policy pins into the store. */
#include <string.h>

#include "compiler/back/compile.h"
#include "compiler/base/launcher.h"
#include "compiler/cli/command.h"
#include "compiler/front/values/quantity.h"
#include "compiler/tools/images/pull.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/match/places.h"

#define LAYOUT_PREFIX "oci:"
#define USUAL_MAX_BYTES (32ULL << 30)
#define USUAL_MAX_FILES 1000000

static bool read_limit(const struct invocation *call, const char *option, enum quantity_kind kind,
                       uint64_t *value)
{
    const struct problem *problem = quantity_parse(call->arena, kind, optarg, value);
    if (problem != NULL)
        command_misused(call, "`%s`: %s", option, problem_text(call->arena, problem));
    return problem == NULL;
}

/* Shells leave the tilde in `oci:~/dir` alone. */
static bool read_layout(const struct invocation *call, const char **layout)
{
    if (!has_prefix(optarg, LAYOUT_PREFIX) || optarg[strlen(LAYOUT_PREFIX)] == '\0') {
        command_misused(call, "`--from` takes an OCI layout, as `oci:DIRECTORY`");
        return false;
    }
    *layout = optarg + strlen(LAYOUT_PREFIX);
    if (has_prefix(*layout, "~/"))
        *layout = arena_format(call->arena, "%s%s", launcher_home(call->arena), *layout + 1);
    return true;
}

static void report(const struct store *store, const struct pull_order *order, json_t *about)
{
    const char *place = shown(store->arena, store->path);
    const char *name = shown(store->arena, order->name);
    if (about == NULL) {
        (void)printf("%s@sha256:%s is already in %s.\n", name, order->hex, place);
        return;
    }
    const json_int_t left_out = json_integer_value(json_object_get(about, "left_out"));
    (void)printf("Pulled %s@sha256:%s into %s: %lld files, %.1f MiB.\n", name, order->hex, place,
                 json_integer_value(json_object_get(about, "files")),
                 json_number_value(json_object_get(about, "bytes")) / (1 << 20));
    if (left_out > 0)
        (void)printf("Devices and FIFOs are left out, and this image has %lld.\n", left_out);
    json_decref(about);
}

static int run(const struct invocation *call)
{
    static const struct option options[] = {{"from", required_argument, NULL, 'f'},
                                            {"store", required_argument, NULL, 's'},
                                            {"max-size", required_argument, NULL, 'b'},
                                            {"max-files", required_argument, NULL, 'n'},
                                            {0}};
    struct pull_order order = {.limits = {USUAL_MAX_BYTES, USUAL_MAX_FILES}};
    const char *named = NULL;
    fail_as("ambit pull", STATUS_CANNOT_ANSWER);
    for (int option; (option = command_option(call, "", options)) != OPTIONS_END;) {
        named = option == 's' ? optarg : named;
        if (option == OPTION_REFUSED || (option == 'f' && !read_layout(call, &order.layout)) ||
            (option == 'b' &&
             !read_limit(call, "--max-size", QUANTITY_BYTES, &order.limits.bytes)) ||
            (option == 'n' &&
             !read_limit(call, "--max-files", QUANTITY_COUNT, &order.limits.files)))
            return STATUS_CANNOT_ANSWER;
    }
    const char *path = command_operand(call, "a policy or a bundle");
    if (path == NULL)
        return STATUS_CANNOT_ANSWER;
    const struct compilation *compilation = command_policy(call, path);
    if (compilation == NULL)
        return STATUS_CANNOT_ANSWER;

    const struct policy *policy = &compilation->bundle.policy;
    const struct image_rule *image = policy_image(policy);
    if (image == NULL)
        return command_fail(call, "%s has no `image` rule, so there is nothing to pull", path);
    order.name = policy_text(policy, image->name);
    order.hex = policy_text(policy, image->digest);
    if (!image_is_hex(order.hex))
        return command_fail(call, "the image's digest in %s is not valid", path);
    struct store store = store_find(call->arena, named);
    report(&store, &order, pull_image(&store, &order));
    return STATUS_YES;
}

const struct command command_pull = {
    .name = "pull",
    .summary = "Fetch and unpack the image that a policy pins",
    .usage = "POLICY [--from oci:DIR] [--store DIR] [--max-size SIZE] [--max-files N]",
    .details = "It fetches with skopeo, checks every digest, and does nothing if the image is\n"
               "in the store. That is " IMAGE_STORE_OF_ROOT " for root, and else\n"
               "~/" IMAGE_STORE_IN_HOME ". POLICY may also be a bundle.\n\n"
               "  --from oci:DIR   take the image from this OCI layout, and not its registry\n"
               "  --store DIR      use another store\n"
               "  --max-size SIZE  refuse an image that unpacks to more (32GiB)\n"
               "  --max-files N    refuse an image with more entries (1000000)\n",
    .example = "ambit pull grader.ambit --from oci:layout",
    .run = run,
};

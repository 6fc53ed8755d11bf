/*
 * This file takes the steps of a pull. It runs with the caller's rights, which may be root's, and
 * so parses nothing of the image. It hands the unpacker the blobs that it asks for, and accepts
 * only fixed messages from it.
 */
#include "compiler/tools/images/pull.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "compiler/tools/images/image_source.h"
#include "compiler/tools/images/progress.h"
#include "compiler/tools/images/pull_children.h"
#include "compiler/tools/images/unpack/manifest.h"
#include "compiler/tools/images/unpack/unpacker.h"
#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"

/* What the unpacker has said so far. */
struct unpacking {
    struct digest manifest;
    uint64_t total;    /* bytes of all layers */
    uint64_t finished; /* bytes of the layers before this one */
    int layer;         /* shares its offset with the unpacker's descriptor; or -1 */
    uint64_t left_out;
    bool is_done;
};

/* For the clean-up after a failure or a signal. */
static struct {
    const struct store *store;
    const char *hex;
    int work;
} current = {.work = -1};

static void clean_up(void)
{
    children_kill();
    progress_clear();
    if (current.work >= 0)
        store_end_work(current.store, current.hex, current.work);
    current.work = -1;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is that of every message hook. */
static void make_room_for_message(char *message, size_t size, bool fatal)
{
    (void)message, (void)size, (void)fatal;
    progress_clear();
}

static uint64_t offset_of(int file)
{
    const off_t offset = lseek(file, 0, SEEK_CUR);
    return offset < 0 ? 0 : (uint64_t)offset;
}

/* Returns false when the unpacker has closed its end. */
static bool receive(int channel, const struct unpacking *state, struct blob_request *request)
{
    do
        if (state->layer >= 0)
            progress_show("Unpacking", state->finished + offset_of(state->layer), state->total);
    while (!await_input(channel));
    const ssize_t size = recv(channel, request, sizeof(*request), MSG_TRUNC);
    if (size == 0 || (size < 0 && errno == ECONNRESET))
        return false;
    if (must(size, "hear from the unpacker") != sizeof(*request) || request->kind > TELL_DONE ||
        request->digest.hex[IMAGE_HEX_LENGTH] != '\0' || !image_is_hex(request->digest.hex))
        fail("the unpacker has sent a message that is not valid");
    return true;
}

static void serve(int channel, struct image_source *source, const struct pull_order *order,
                  struct unpacking *state)
{
    for (struct blob_request request; receive(channel, state, &request);) {
        const char *hex = request.digest.hex;
        if (request.kind == TELL_IMAGE) {
            state->manifest = request.digest;
            state->total =
                request.amount < order->limits.bytes ? request.amount : order->limits.bytes;
            source_fetch(source, hex, state->total);
        } else if (request.kind == TELL_DONE) {
            state->left_out = request.amount;
            state->is_done = true;
        } else {
            CLOSING const int blob = request.kind == WANT_MANIFEST
                                         ? source_open_manifest(source, hex)
                                         : source_open_blob(source, hex);
            if (request.kind == WANT_LAYER) {
                state->finished += offset_of(state->layer);
                close_owned(&state->layer);
                state->layer = must(dup(blob), "watch the unpacker");
            }
            (void)channel_send(channel, MESSAGE_DESCRIPTOR, 0, blob);
        }
    }
    close_owned(&state->layer);
}

static struct unpacking unpack(const struct store *store, const struct pull_order *order, int work)
{
    static const char prefix[] = UNPACKER_NAME ": ";
    struct unpacking state = {.layer = -1};
    struct digest pinned;
    int ends[2];
    struct image_source source = {
        .arena = store->arena,
        .name = order->name,
        .layout = order->layout,
        .work = work,
        .work_path =
            arena_format(store->arena, "%s/" IMAGE_STORE_WORK "/%s", store->path, order->hex),
        .downloaded = -1,
    };
    (void)snprintf(pinned.hex, sizeof(pinned.hex), "%s", order->hex);
    CLOSING const int root = store_new_root(work);
    give_to_children(root);
    channel_open(ends);

    const int kept[] = {ends[1], root};
    const struct child child = child_start(-1, kept, COUNT_OF(kept));
    if (child.pid == 0)
        unpacker_run(ends[1], root, &pinned, order->limits);
    close(ends[1]);
    serve(ends[0], &source, order, &state);
    close(ends[0]);
    const char *fault = child_finish(store->arena, &child);
    if (fault != NULL || !state.is_done)
        fail("%s", fault == NULL               ? "the unpacker ended too soon"
                   : has_prefix(fault, prefix) ? fault + strlen(prefix)
                                               : fault);
    source_close(&source);
    return state;
}

static bool is_stored(const struct store *store, const char *hex)
{
    CLOSING const int image = image_use(store->directory, hex);
    return image >= 0;
}

static int await_turn(const struct store *store, const char *hex)
{
    int work = store_begin_work(store, hex);
    if (work < 0)
        notice("waiting for another process that is pulling or deleting this image");
    for (; work < 0; work = store_begin_work(store, hex))
        (void)await_input(-1);
    return work;
}

static json_t *describe(const struct pull_order *order, const struct unpacking *state)
{
    char pulled[32] = "";
    struct tm parts;
    const time_t now = time(NULL);
    (void)strftime(pulled, sizeof(pulled), "%FT%TZ", gmtime_r(&now, &parts));
    return json_pack("{ss ss+ ss ss sI}", "name", order->name, "manifest",
                     "sha256:", state->manifest.hex, "platform", HOST_PLATFORM, "pulled", pulled,
                     "left_out", (json_int_t)state->left_out);
}

json_t *pull_image(struct store *store, const struct pull_order *order)
{
    json_t *about = NULL;
    if (is_stored(store, order->hex))
        return NULL;
    /* No file may get the number of a closed standard stream, which a child would replace. */
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            must(open("/dev/null", O_RDWR), "open /dev/null");
    (void)umask(S_IWGRP | S_IWOTH);
    store_make(store);
    store_sweep(store);

    current.store = store;
    current.hex = order->hex;
    interruptions_defer(clean_up);
    fail_through(clean_up);
    fail_explained_by(make_room_for_message);
    current.work = await_turn(store, order->hex);
    if (!is_stored(store, order->hex)) {
        const struct unpacking state = unpack(store, order, current.work);
        about = describe(order, &state);
        progress_show("Writing to the disk", 0, 0);
        store_seal(store, current.work, about);
        stop_if_interrupted();
        store_publish(store, order->hex, current.work);
    }
    clean_up();
    return about;
}

/*
 * The unpacker is the child of `ambit pull` that reads an image. It is the only process of Ambit's
 * that parses one. It is never root, can open nothing outside the new root directory, and has no
 * network. So it asks its parent for each blob by digest, and checks what it gets.
 */
#pragma once

#include "compiler/tools/images/unpack/image_tree.h"
#include "compiler/tools/images/unpack/libraries.h"

#define UNPACKER_NAME "unpacker" /* starts the line on which it says why it failed */

enum blob_request_kind {
    WANT_MANIFEST, /* an index or a manifest */
    WANT_CONFIG,
    WANT_LAYER,
    /* The rest get no reply. */
    TELL_IMAGE, /* the digest is the chosen manifest's, and `amount` is the size of its layers */
    TELL_DONE   /* `amount` is the number of devices and FIFOs that were left out */
};

/* The reply is a MESSAGE_DESCRIPTOR with the blob's file. */
struct blob_request {
    uint32_t kind;
    struct digest digest;
    uint64_t amount;
};

/* Confines this process, which has no privilege left, and unpacks the image into `root`. */
_Noreturn void unpacker_run(int channel, int root, const struct digest *pinned,
                            struct image_limits limits);

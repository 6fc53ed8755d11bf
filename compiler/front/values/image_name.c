/* This file reads [REGISTRY[:PORT]/]PATH[:TAG]@sha256:HEX. */
#include "compiler/front/values/image_name.h"

#include <ctype.h>
#include <string.h>

#include "compiler/base/text.h"
#include "enforcer/lib/formats/image_store.h"

#define DIGITS "0123456789"
#define SMALL "abcdefghijklmnopqrstuvwxyz" DIGITS
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define ALGORITHM "sha256:"

/* As in the OCI distribution specification. */
enum {
    LONGEST_NAME = 255,
    LONGEST_TAG = 128
};

static bool consists_of(const char *text, const char *characters)
{
    return *text != '\0' && text[strspn(text, characters)] == '\0';
}

static bool is_component(const char *text, const char *characters)
{
    return consists_of(text, characters) && isalnum((unsigned char)text[0]) &&
           isalnum((unsigned char)text[strlen(text) - 1]);
}

/* It cuts `text` at the colon. */
static bool is_registry(char *text)
{
    const char *host = strsep(&text, ":");
    return is_component(host, SMALL CAPITALS ".-") && (text == NULL || consists_of(text, DIGITS));
}

static bool is_repository(struct arena *arena, const char *name)
{
    char *rest = arena_format(arena, "%s", name);
    for (bool is_first = true; rest != NULL; is_first = false) {
        char *component = strsep(&rest, "/");
        if (!is_component(component, SMALL "._-") &&
            !(is_first && rest != NULL && is_registry(component)))
            return false;
    }
    return strlen(name) <= LONGEST_NAME;
}

static const struct problem *read_name(struct arena *arena, const char *name,
                                       struct image_name *image)
{
    const char *scheme = strstr(name, "://");
    if (scheme != NULL)
        return problem_new(arena, "start with the registry's name", "an image's name has no `%.*s`",
                           (int)(scheme - name) + 3, name);
    const char *slash = strrchr(name, '/');
    const char *tag = strchrnul(slash != NULL ? slash : name, ':');
    image->repository = arena_copy(arena, name, (size_t)(tag - name));
    if (!is_repository(arena, image->repository) ||
        (*tag != '\0' &&
         (!consists_of(tag + 1, SMALL CAPITALS "._-") || strlen(tag + 1) > LONGEST_TAG)))
        return problem_new(
            arena, "write it in lower case, as in registry.example.com/team/name@sha256:HEX",
            "`%s` is not the name of an image", name);
    return NULL;
}

const struct problem *image_name_parse(struct arena *arena, const char *text,
                                       struct image_name *image)
{
    const char *at = strchrnul(text, '@');
    const char *name = arena_copy(arena, text, (size_t)(at - text));
    if (*at == '\0' && has_prefix(name, ALGORITHM))
        return problem_new(arena, "write NAME@sha256:HEX", "the digest has no name before it");
    const struct problem *problem = read_name(arena, name, image);
    if (problem != NULL)
        return problem;
    if (*at == '\0')
        return problem_new(
            arena,
            arena_format(arena,
                         "pin it as %s@sha256:HEX; `skopeo inspect --format '{{.Digest}}' "
                         "docker://%s` prints the digest",
                         name, name),
            "the image has no digest, and a tag can be moved to other content");
    const char *digest = lower_case(arena, at + 1);
    if (!has_prefix(digest, ALGORITHM) || !image_is_hex(digest + strlen(ALGORITHM)))
        return problem_new(arena, "copy the whole digest, and not a shortened image ID",
                           "a digest is `sha256:` and %d hexadecimal digits", IMAGE_HEX_LENGTH);
    image->digest = digest + strlen(ALGORITHM);
    image->spelling = arena_format(arena, "%s@%s", name, digest);
    return NULL;
}

/*
 * On seeded random views, a launch is either refused or gives each file at its place exactly the
 * rights that it has on the host. `ambit diff` rests on that.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#undef fail
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/plan/backing.h"
#include "enforcer/services/plan/places.h"
#include "enforcer/services/plan/pool.h"

#define IMAGE "/a/store"

enum {
    VIEWS = 1500,
    MOST_GRANTS = 7,
    DEPTH = 3,
    DIFFERS = 1 /* the status of a child; STATUS_FAILURE says that the view was refused */
};

static uint64_t seed;

static size_t below(size_t bound)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(seed >> 33) % bound;
}

static const char *somewhere_in(const char *path)
{
    for (size_t depth = 1 + below(DEPTH - 1); depth > 0; depth--)
        path = pool_join(path, &"abc"[below(3)], 1);
    return path;
}

static struct view random_view(const struct launch *launch)
{
    static const uint32_t kinds[] = {PATH_READ, PATH_WRITE,   PATH_DRAFT, PATH_SCRATCH, PATH_RUN,
                                     PATH_LOAD, PATH_PROTECT, PATH_HIDE,  PATH_DENY_RUN};
    struct grant *grants = pool_alloc((MOST_GRANTS + 1) * sizeof(*grants));
    struct move *moves = pool_alloc((MOST_GRANTS + 1) * sizeof(*moves));
    struct view view = {.roots = {.launch = launch, .home.path = "/home", .moves = {moves, 1}},
                        .grants = {grants, 1, NULL}};
    moves[0] = (struct move){.is_image = true, .source = IMAGE, .place = "/"};
    grants[0] = (struct grant){.path = IMAGE, .entry.kind = KIND_FRESH_START};
    for (size_t left = 2 + below(MOST_GRANTS - 1); left > 0; left--) {
        const uint32_t kind = kinds[below(COUNT_OF(kinds))];
        const bool in_image = below(3) == 0 && kind != PATH_WRITE && kind != PATH_DRAFT;
        const char *path = somewhere_in(in_image ? IMAGE : "/");
        grants[view.grants.count++] =
            (struct grant){.path = path, .entry = {.origin = 1, .kind = kind}, .mode = S_IFDIR};
        if (!in_image && kind <= PATH_DRAFT && below(2) == 0)
            moves[view.roots.moves.count++] = (struct move){1, false, path, somewhere_in("/")};
    }
    qsort(grants, view.grants.count, sizeof(*grants), grant_compare);
    return view;
}

static unsigned rights(const struct view *view, const char *path)
{
    const struct path_verdict verdict = match_path(&view->grants, path);
    if (!verdict.readable || !shows_host(&verdict))
        return 0;
    return 1 | verdict.writable << 1 | verdict.runnable << 2 | verdict.mappable << 3 |
           backing_of(&verdict) << 4;
}

/* `name` is tried as a file of the host's, as one of the image's, and as a name inside. */
static bool agree_beneath(const struct view *host, const struct view *inside, const char *name,
                          size_t depth)
{
    const char *const files[] = {name, pool_join(IMAGE, name + 1, strlen(name + 1))};
    for (size_t i = 0; depth < DEPTH + 1 && i < COUNT_OF(files); i++) {
        FREEING char *const place = roots_place(&host->roots, files[i]);
        if (rights(host, files[i]) != 0 && (rights(inside, place) != rights(host, files[i]) ||
                                            strcmp(places_source(inside, place), files[i]) != 0))
            return false;
    }
    if (rights(inside, name) != 0 &&
        rights(inside, name) != rights(host, places_source(inside, name)))
        return false;
    for (size_t i = 0; depth > 0 && i < 3; i++)
        if (!agree_beneath(host, inside, pool_join(name, &"abc"[i], 1), depth - 1))
            return false;
    return true;
}

static _Noreturn void try_view(void)
{
    static const struct origin origins[2];
    static const struct launch launch = {
        .bundle.policy = {.texts = {"", 1}, .origins = {origins, COUNT_OF(origins)}}};
    close(STDERR_FILENO);
    pool_open();
    const struct view host = random_view(&launch);
    const struct view inside = places_view(&host);
    _exit(agree_beneath(&host, &inside, "/", DEPTH + 1) ? 0 : DIFFERS);
}

static void a_file_has_the_same_rights_at_its_place(void **state)
{
    (void)state;
    size_t refused = 0;
    for (unsigned view = 0; view < VIEWS; view++) {
        int status = 0;
        seed = view;
        const pid_t child = fork();
        if (child == 0)
            try_view();
        assert_int_equal(waitpid(child, &status, 0), child);
        const bool is_refused = WIFEXITED(status) && WEXITSTATUS(status) == STATUS_FAILURE;
        if (status != 0 && !is_refused)
            print_error("the view with seed %u differs\n", view);
        assert_true(status == 0 || is_refused);
        refused += is_refused;
    }
    assert_in_range(refused, VIEWS / 8, VIEWS - VIEWS / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_file_has_the_same_rights_at_its_place)};
    return cmocka_run_group_tests_name("places", tests, NULL, NULL);
}

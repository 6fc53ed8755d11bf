/* Compares `diff` with brute force, on seeded pairs of small policies that differ in a few rules.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/back/compile.h"
#include "compiler/base/text.h"
#include "compiler/review/diff/diff.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/lib/match/address.h"
#include "enforcer/lib/match/guard.h"
#include "enforcer/lib/match/host.h"
#include "enforcer/lib/match/http_rules.h"
#include "enforcer/lib/match/path.h"

#define ONE_OF(...)                                                                                \
    ((const char *[]){__VA_ARGS__})[below(sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))]
#define TEXT(...) arena_format(&arena, __VA_ARGS__)

static struct arena arena;
static uint64_t seed;

static size_t below(size_t bound)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(seed >> 33) % bound;
}

struct property {
    const char *(*header)(void);
    const char *(*rule)(void);
    bool (*is_wider)(const struct bundle *old, const struct bundle *new);
    /* Whether brute force must see what this finding says; NULL if it tries only some launches. */
    bool (*is_visible)(const struct finding *finding);
};

static void check_pair(const struct property *property, const char *const texts[2], size_t seen[2])
{
    const struct compilation *old =
        compile_text(&arena, "p", texts[0], strlen(texts[0]), ARCH_NATIVE);
    const struct compilation *new =
        compile_text(&arena, "p", texts[1], strlen(texts[1]), ARCH_NATIVE);
    for (int turn = 0; turn < 2 && old->bytes != NULL && new->bytes != NULL; turn++) {
        const struct bundle *from = turn ? &new->bundle : &old->bundle;
        const struct bundle *to = turn ? &old->bundle : &new->bundle;
        const struct comparison result = diff_widenings(&arena, from, to);
        const bool wider = property->is_wider(from, to);
        seen[wider]++;
        if (wider && diff_answer(&result) != DIFF_WIDER)
            fail_msg("missed a widening from\n%s\nto\n%s", texts[turn], texts[!turn]);
        FOR_EACH(finding, result.findings)
            if (!wider && property->is_visible != NULL && property->is_visible(finding))
                fail_msg("invented %s from\n%s\nto\n%s", finding->subject, texts[turn],
                         texts[!turn]);
    }
}

static size_t pairs_wanted(void)
{
    const char *wanted = getenv("AMBIT_TEST_PAIRS");
    return wanted != NULL ? strtoul(wanted, NULL, 10) : 80;
}

static void check(const struct property *property)
{
    const size_t pairs = pairs_wanted();
    size_t seen[2] = {0};
    for (size_t pair = 0; pair < pairs; pair++) {
        seed = pair;
        const char *header = TEXT("ambit 1\n%s\n", property->header());
        const char *texts[2] = {header, header};
        for (size_t left = 2 + below(5); left > 0; left--) {
            const char *rule = property->rule();
            const size_t lacking = below(left == 1 ? 2 : 7);
            for (size_t side = 0; side < 2; side++)
                if (side != lacking)
                    texts[side] = TEXT("%s%s\n", texts[side], rule);
        }
        check_pair(property, texts, seen);
        arena_free(&arena);
    }
    assert_true(seen[false] > pairs / 8 && seen[true] > pairs / 8);
}

/* Files. All lies in /home, where the proof lets the home directory be anywhere. */

static const char *no_header(void)
{
    return "";
}

static const char *params(void)
{
    const char *first = ONE_OF("", "under /home/a", "under /home/a/b, /home/b", "under ~/a");
    return TEXT("param p %s\nparam q %s", first, ONE_OF("", "", "under /home/a", "under ~"));
}

static const char *rule_from(const char *root, bool wild)
{
    const char *kind = ONE_OF("read", "read", "write", "write", "draft", "scratch", "protect",
                              "hide", "run", "deny run", "load");
    const char *path = TEXT("%s%s", root, ONE_OF("", "", "/a", "/a", "/b", "/a/a", "/a/b", "/b/a"));
    if (below(30) == 0)
        return "run any";
    if (!wild || below(2) == 0 || strcmp(kind, "scratch") == 0 || strcmp(kind, "draft") == 0)
        return TEXT("%s %s", kind, path);
    const bool protects = strcmp(kind, "protect") == 0;
    const bool deep = (protects || strcmp(kind, "hide") == 0) && below(2) == 0;
    const char *middle = deep ? ONE_OF("/**", "/**", "/**/a") : "";
    const char *last = deep ? ONE_OF("a", "b", "*b") : ONE_OF("*", "a*", "*b", "a*b");
    return TEXT("%s %s%s/%s%s", kind, path, middle, last, protects ? " best-effort" : "");
}

static const char *literal_rule(void)
{
    return rule_from("/home", false);
}

static const char *wild_rule(void)
{
    return rule_from("/home", true);
}

static const char *rooted_rule(void)
{
    return rule_from(ONE_OF("/home", "$p", "$p", "$q", "~"), below(4) == 0);
}

struct world {
    const char *roots[3]; /* ~, $p, $q */
    phrase files;
};

static void add_files(struct world *world, const char *path, size_t depth, size_t width)
{
    static const char *const names[] = {"a", "b", "o", "ab", "aob"};
    *APPEND(&arena, world->files) = path;
    for (size_t i = 0; depth > 0 && i < width; i++)
        add_files(world, TEXT("%s/%s", path, names[i]), depth - 1, width);
}

static const char *resolved(const struct world *world, const char *path)
{
    if (path[0] == '/')
        return path;
    return path[0] == '~' ? TEXT("%s%s", world->roots[0], path + 1)
                          : TEXT("%s%s", world->roots[1 + path[1] - 'p'], path + 2);
}

static bool names_file(const char *pattern, const char *path)
{
    const char *deep = strstr(pattern, "/**/");
    if (deep == NULL)
        return fnmatch(pattern, path, FNM_PATHNAME) == 0;
    const size_t length = (size_t)(deep - pattern);
    if (strncmp(pattern, path, length + 1) != 0)
        return false;
    for (const char *rest = path + length; rest != NULL; rest = strchr(rest + 1, '/'))
        if (fnmatch(deep + 3, rest, FNM_PATHNAME) == 0)
            return true;
    return false;
}

/* Returns false if two trees meet, so that the launch would be refused. */
static bool expand(const struct world *world, const struct bundle *bundle, struct grants *grants)
{
    *grants = (struct grants){.run_any = policy_setting(&bundle->policy, SETTING_RUN_ANY)};
    FOR_EACH(entry, bundle->mounts) {
        const char *path = resolved(world, policy_text(&bundle->policy, entry->path));
        if (strchr(path, '*') == NULL)
            *APPEND(&arena, *grants) = (struct grant){.path = path, .entry = *entry};
        else
            FOR_EACH(file, world->files)
                if (names_file(path, *file))
                    *APPEND(&arena, *grants) = (struct grant){.path = *file, .entry = *entry};
    }
    if (grants->count > 0)
        qsort((void *)grants->items, grants->count, sizeof(struct grant), grant_compare);
    for (size_t i = 1; world->roots[0] != NULL && i < grants->count; i++) {
        const struct grant *grant = &grants->items[i];
        if (grant->entry.kind > PATH_WRITE && grant->entry.kind <= PATH_SCRATCH &&
            grant[-1].entry.kind != grant->entry.kind && strcmp(grant[-1].path, grant->path) == 0)
            return false;
    }
    return true;
}

static unsigned rights(const struct grants *grants, const char *path)
{
    const struct path_verdict verdict = match_path(grants, path);
    const bool hosts = verdict.readable && verdict.tree->entry.kind != PATH_SCRATCH;
    const bool writes = hosts && verdict.writable;
    return hosts | writes << 1 | (writes && verdict.tree->entry.kind == PATH_WRITE) << 2 |
           verdict.runnable << 3 | verdict.mappable << 4;
}

static bool gains_in(const struct world *world, const struct bundle *old, const struct bundle *new)
{
    struct grants before;
    struct grants after;
    if (!expand(world, old, &before) || !expand(world, new, &after))
        return false;
    FOR_EACH(file, world->files)
        if (rights(&after, *file) & ~rights(&before, *file))
            return true;
    return false;
}

static bool literals_widen(const struct bundle *old, const struct bundle *new)
{
    struct world world = {0};
    add_files(&world, "/home", 3, 3);
    return gains_in(&world, old, new);
}

static bool wildcards_widen(const struct bundle *old, const struct bundle *new)
{
    struct world world = {0};
    add_files(&world, "/home", 4, 5);
    return gains_in(&world, old, new);
}

static const char *somewhere_in(const char *path)
{
    return TEXT("%s%s", path, ONE_OF("", "", "", "/a", "/a", "/b", "/o", "/a/a", "/a/b"));
}

static void place_roots(struct world *world, const struct policy *policy)
{
    const char *top = world->files.items[0];
    world->roots[0] = somewhere_in(TEXT("%s/%s", top, ONE_OF("a", "b")));
    for (size_t i = 0; i < 2; i++) {
        const char *under = policy_text(policy, policy->params.items[i].under);
        const char *second = under + strcspn(under, "\n");
        const char *bound = strlen(second) > 1 && below(2) ? second + 1 : under;
        bound = *under == '\0' ? top : arena_copy(&arena, bound, strcspn(bound, "\n"));
        world->roots[1 + i] = somewhere_in(resolved(world, bound));
    }
}

static bool some_launch_widens(const struct bundle *old, const struct bundle *new)
{
    struct world world = {0};
    add_files(&world, "/home", 5, 3);
    for (int launch = 0; launch < 30; launch++) {
        place_roots(&world, &new->policy);
        if (gains_in(&world, old, new))
            return true;
    }
    return false;
}

/* The oracle knows nothing of sizes, of new scratch space, or of paths missing at launch. */
static bool is_about_host_files(const struct finding *finding)
{
    return finding->effect != EFFECT_WIDER || has_prefix(finding->subject, "changing") ||
           (finding->witness.words.count > 0 && !has_prefix(finding->subject, "scratch") &&
            !has_prefix(finding->subject, "syscall") && strstr(finding->subject, " /home") != NULL);
}

static void literal_paths_are_decided_exactly(void **state)
{
    (void)state;
    check(&(struct property){no_header, literal_rule, literals_widen, is_about_host_files});
}

static void no_widening_hides_in_wildcards(void **state)
{
    (void)state;
    check(&(struct property){no_header, wild_rule, wildcards_widen, NULL});
}

static void no_widening_hides_where_roots_meet(void **state)
{
    (void)state;
    check(&(struct property){params, rooted_rule, some_launch_widens, NULL});
}

/* Images. The oracle keeps the image's files in /image, and the host's where they are. */

static const char *image_and_params(void)
{
    return TEXT("image a.test/b@sha256:%064d\n%s", 0, params());
}

static const char *placed_rule(void)
{
    const char *rule = rule_from(ONE_OF("/home", "/home", "/home", "$p", "~"), below(6) == 0);
    const bool takes_place =
        strchr(rule, '*') == NULL &&
        (has_prefix(rule, "read") || has_prefix(rule, "write") || has_prefix(rule, "draft"));
    if (!takes_place || below(2) == 0)
        return rule;
    const char *path = strchr(rule, ' ') + 1;
    return TEXT("%s at %s", rule, path[0] == '/' && below(2) == 0 ? path : ONE_OF("/x", "/y"));
}

static bool names_the_host(const struct policy *policy, const char *path)
{
    bool is_hosts = !has_prefix(path, "/home");
    FOR_EACH(rule, policy->places)
        is_hosts |= path_within(path, policy_text(policy, rule->path));
    FOR_EACH(rule, policy->paths)
        is_hosts |=
            (rule->kind == PATH_WRITE || rule->kind == PATH_DRAFT) &&
            fnmatch(policy_text(policy, rule->path), path, FNM_PATHNAME | FNM_LEADING_DIR) == 0;
    return is_hosts;
}

static struct bundle with_image_apart(const struct bundle *bundle)
{
    struct bundle apart = *bundle;
    texts_reopen(&arena, &apart.policy);
    apart.mounts = (__typeof__(apart.mounts)){0};
    FOR_EACH(entry, bundle->mounts) {
        const char *path = policy_text(&bundle->policy, entry->path);
        const bool is_hosts = names_the_host(&bundle->policy, path);
        struct mount_entry in_image = *entry;
        in_image.path = texts_add(&arena, &apart.policy, TEXT("/image%s", path));
        if (is_hosts || kind_is_denial(entry->kind))
            *APPEND(&arena, apart.mounts) = *entry;
        if (!is_hosts || (kind_is_denial(entry->kind) && path[0] == '/'))
            *APPEND(&arena, apart.mounts) = in_image;
    }
    return apart;
}

static bool some_launch_on_an_image_widens(const struct bundle *old, const struct bundle *new)
{
    const struct bundle before = with_image_apart(old);
    const struct bundle after = with_image_apart(new);
    struct world world = {0};
    add_files(&world, "/home", 5, 3);
    add_files(&world, "/image/home", 3, 3);
    for (int launch = 0; launch < 10; launch++) {
        place_roots(&world, &new->policy);
        if (gains_in(&world, &before, &after))
            return true;
    }
    return false;
}

static void no_widening_hides_between_an_image_and_the_host(void **state)
{
    (void)state;
    check(&(struct property){image_and_params, placed_rule, some_launch_on_an_image_widens, NULL});
}

/* Boundaries. The policy keeps some of the boundary's rules, and may lack its parameter `q`. */

static const struct bundle *compiled(const char *text)
{
    const struct compilation *result = compile_text(&arena, "p", text, strlen(text), ARCH_NATIVE);
    return result->bytes != NULL ? &result->bundle : NULL;
}

static bool matches_deeply(const char *pattern, const char *path)
{
    const char *deep = strstr(pattern, "/**/");
    if (deep == NULL)
        return fnmatch(pattern, path, FNM_PATHNAME) == 0;
    const int head = (int)(deep - pattern);
    for (int depth = 0; depth < 6; depth++)
        if (matches_deeply(TEXT("%.*s%.*s%s", head, pattern, 2 * depth, "/*/*/*/*/*", deep + 3),
                           path))
            return true;
    return false;
}

static bool meets_conditions(const struct world *world, condition_list conditions)
{
    FOR_EACH(condition, conditions) {
        char *path = TEXT("%s", resolved(world, condition->inner));
        for (bool is_whole = true; *path != '\0'; *strrchr(path, '/') = '\0', is_whole = false)
            if (!(is_whole && condition->may_be_equal) &&
                matches_deeply(resolved(world, condition->outer), path))
                return false;
    }
    return true;
}

/* Names within the workload's own scratch space are nothing that a boundary guards. */
static bool exceeds(const struct world *world, const struct bundle *boundary,
                    const struct bundle *policy)
{
    struct bundle applied = *boundary;
    applied.mounts.items = NULL;
    applied.mounts.count = 0;
    FOR_EACH(entry, boundary->mounts)
        if (policy->policy.params.count == 2 || kind_is_denial(entry->kind) ||
            !has_prefix(policy_text(&boundary->policy, entry->path), "$q"))
            *APPEND(&arena, applied.mounts) = *entry;
    struct grants before;
    struct grants after;
    if (!expand(world, &applied, &before) || !expand(world, policy, &after))
        return false;
    FOR_EACH(file, world->files) {
        const struct grant *tree = match_path(&after, *file).tree;
        if ((rights(&after, *file) & ~rights(&before, *file)) &&
            (tree->entry.kind != PATH_SCRATCH || strcmp(tree->path, *file) == 0))
            return true;
    }
    return false;
}

/*
 * All lies in /work, where a home directory is odd. The rules on /work itself are left out, since
 * the proof assumes that those name nothing in the home directory.
 */
static void make_boundary_and_policy(const char *texts[2])
{
    const char *header = TEXT("param p %s\nparam q %s", ONE_OF("", "under /work/a", "under /work"),
                              ONE_OF("", "under /work", "under ~"));
    const bool lacks_q = below(2) == 0;
    texts[0] = TEXT("ambit 1\n%s\n", header);
    texts[1] = lacks_q ? TEXT("ambit 1\n%.*s\n", (int)strcspn(header, "\n"), header) : texts[0];
    for (size_t left = 2 + below(3); left > 0; left--) {
        const char *rule = left > 1 ? rule_from(ONE_OF("$p", "$q", "~"), below(4) == 0)
                                    : ONE_OF("write $p", "scratch ~", "write ~/a");
        texts[0] = TEXT("%s%s\n", texts[0], rule);
        if ((left == 1 || below(3) == 0) && !(lacks_q && strstr(rule, "$q") != NULL))
            texts[1] = TEXT("%s%s\n", texts[1], rule);
    }
}

static void no_launch_that_starts_exceeds_its_boundary(void **state)
{
    (void)state;
    size_t saved = 0; /* launches that would have exceeded it, but for a condition */
    for (size_t pair = 0; pair < 4 * pairs_wanted(); pair++, arena_free(&arena)) {
        const char *texts[2];
        seed = pair;
        make_boundary_and_policy(texts);
        const struct bundle *boundary = compiled(texts[0]);
        const struct bundle *policy = compiled(texts[1]);
        if (boundary == NULL || policy == NULL)
            continue;
        const struct comparison plain = diff_widenings(&arena, boundary, policy);
        const struct comparison result = diff_within(&arena, boundary, policy);
        if (diff_answer(&plain) == DIFF_NO_WIDER)
            assert_true(diff_answer(&result) == DIFF_NO_WIDER && result.conditions.count == 0);
        if (diff_answer(&plain) == DIFF_NO_WIDER || diff_answer(&result) != DIFF_NO_WIDER)
            continue;
        struct world world = {0};
        add_files(&world, "/work", 5, 3);
        for (int launch = 0; launch < 30; launch++) {
            place_roots(&world, &boundary->policy);
            if (!exceeds(&world, boundary, policy))
                continue;
            if (meets_conditions(&world, result.conditions))
                fail_msg("with ~=%s p=%s q=%s, beyond\n%s\nis\n%s", world.roots[0], world.roots[1],
                         world.roots[2], texts[0], texts[1]);
            saved++;
        }
    }
    assert_true(saved > pairs_wanted() / 8);
}

/* Search paths. A boundary's name stands for a file in any of its directories. */

static const char *const directories[] = {"/home/a", "/home/b", "/home/o"};

/* The rights on `directories[which]/x`, and one for no guard, where `present` has bits for the
 * files. */
static unsigned rights_on_command(const struct bundle *bundle, bool is_boundary, unsigned present,
                                  size_t which)
{
    const struct policy *policy = &bundle->policy;
    struct grants grants = {.run_any = policy_setting(policy, SETTING_RUN_ANY)};
    bool is_guarded = false;
    bool is_found = false;
    FOR_EACH(listed, policy->search) {
        const char *directory = policy_text(policy, listed->path);
        const bool is_here = strcmp(directory, directories[which]) == 0;
        is_guarded |= is_here && policy->guards.count > 0;
        FOR_EACH(entry, bundle->mounts)
            if (is_here && strcmp(policy_text(policy, entry->path), "x") == 0 &&
                (entry->kind == PATH_DENY_RUN || is_boundary || !is_found))
                *APPEND(&arena, grants) =
                    (struct grant){.path = TEXT("%s/x", directory), .entry = *entry};
        for (size_t i = 0; i < COUNT_OF(directories); i++)
            is_found |= (present & 1U << i) && strcmp(directory, directories[i]) == 0;
    }
    FOR_EACH(entry, bundle->mounts)
        if (has_prefix(policy_text(policy, entry->path), "/home"))
            *APPEND(&arena, grants) =
                (struct grant){.path = policy_text(policy, entry->path), .entry = *entry};
    if (grants.count > 0)
        qsort((void *)grants.items, grants.count, sizeof(struct grant), grant_compare);
    const char *file = TEXT("%s/x", directories[which]);
    return rights(&grants, file) | (match_path(&grants, file).runnable && !is_guarded) << 5;
}

static bool some_host_exceeds(const struct bundle *boundary, const struct bundle *policy)
{
    for (unsigned present = 1; present < 1U << COUNT_OF(directories); present++)
        for (size_t i = 0; i < COUNT_OF(directories); i++)
            if ((present & 1U << i) && (rights_on_command(policy, false, present, i) &
                                        ~rights_on_command(boundary, true, present, i)))
                return true;
    return false;
}

static void a_shorter_search_path_sheds_no_denial_or_guard(void **state)
{
    (void)state;
    size_t seen[2] = {0};
    for (size_t pair = 0; pair < pairs_wanted(); pair++, arena_free(&arena)) {
        seed = pair;
        const char *rules = "";
        for (size_t left = 1 + below(4); left > 0; left--)
            rules = TEXT("%s%s\n", rules,
                         ONE_OF("run x", "deny run x", "guard x deny -f", "run /home/a",
                                "run /home/b/x", "read /home\nrun any"));
        const char *path = ONE_OF("", "path /home/a", "path /home/b", "path /home/b, /home/a");
        const struct bundle *boundary = compiled(TEXT("ambit 1\npath /home/a, /home/b\n%s", rules));
        const struct bundle *policy = compiled(TEXT("ambit 1\n%s\n%s", path, rules));
        const struct comparison result = diff_within(&arena, boundary, policy);
        const bool exceeded = some_host_exceeds(boundary, policy);
        if (exceeded != (diff_answer(&result) != DIFF_NO_WIDER))
            fail_msg("%s with `%s` and\n%s", exceeded ? "admitted" : "refused", path, rules);
        seen[exceeded]++;
    }
    assert_true(seen[false] > pairs_wanted() / 16 && seen[true] > pairs_wanted() / 16);
}

/* Hosts. */

static const char *host_rule(void)
{
    const bool named = below(2) == 0;
    const char *host = named
                           ? ONE_OF("*.x.test", "*.a.x.test", "a.x.test", "b.x.test", "a.a.x.test")
                           : ONE_OF("192.0.2.0/30", "192.0.2.0/31", "192.0.2.2/31", "192.0.2.1",
                                    "0.0.0.0/0", "[::/0]", "localhost");
    const char *ports = ONE_OF("1", "2", "1-2", "2-3", "1-3");
    if (below(4) == 0)
        return TEXT("deny connect %s:%s", host, ports);
    return TEXT("connect %s:%s %s", host, ports,
                named ? ONE_OF("tcp", "tls", "http", "tls private", "tcp private", "tls ech",
                               "tls ech private")
                      : "");
}

static uint32_t streams(uint32_t protocols)
{
    return protocols & PROTOCOL_TCP ? PROTOCOL_TCP | PROTOCOL_TLS | PROTOCOL_HTTP | PROTOCOL_ECH
                                    : protocols;
}

static bool names_widen(const struct policy *old, const struct policy *new, uint16_t port,
                        bool *any)
{
    static const char *const names[] = {"x.test",   "a.x.test",   "b.x.test",
                                        "o.x.test", "a.a.x.test", "o.a.x.test"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct host_verdict before = match_name(old, names[i], port);
        const struct host_verdict after = match_name(new, names[i], port);
        *any |= after.protocols != 0;
        if ((streams(after.protocols) & ~streams(before.protocols)) ||
            (streams(after.private_protocols) & ~streams(before.private_protocols)))
            return true;
    }
    return false;
}

static bool is_denied(const struct bundle *bundle, const struct address *address, uint16_t port)
{
    const struct host_verdict verdict = match_address(&bundle->policy, address, port);
    return verdict.protocols == 0 && verdict.origin != ORIGIN_BASELINE;
}

static bool hosts_widen(const struct bundle *old, const struct bundle *new)
{
    struct address addresses[8] = {address_from_ipv4(0x7f000001), {{[15] = 1}}, {{0x20, 1}}};
    for (uint32_t i = 3; i < COUNT_OF(addresses); i++)
        addresses[i] = address_from_ipv4(0xc0000200 + i - 3);
    for (uint16_t port = 1; port <= 4; port++) {
        bool named = false;
        if (names_widen(&old->policy, &new->policy, port, &named))
            return true;
        for (const struct address *at = addresses; at < addresses + COUNT_OF(addresses); at++) {
            origin_id origin = ORIGIN_BASELINE;
            if ((match_dial(new, at, port, PROTOCOL_TCP, &origin) == ROUTE_OUT &&
                 match_dial(old, at, port, PROTOCOL_TCP, &origin) != ROUTE_OUT) ||
                (named && is_denied(old, at, port) && !is_denied(new, at, port)))
                return true;
        }
    }
    return false;
}

static bool always(const struct finding *finding)
{
    return finding != NULL;
}

static void hosts_are_decided_exactly(void **state)
{
    (void)state;
    check(&(struct property){no_header, host_rule, hosts_widen, always});
}

/* Requests and secrets. */

static const char *request_rule(void)
{
    const char *host = ONE_OF("a.x.test", "a.x.test", "a.x.test", "a.x.test:1", "b.x.test");
    if (below(5) == 0)
        return ONE_OF("connect *.x.test", "connect *.x.test upload 2KiB", "connect b.x.test",
                      "connect a.x.test upload 2KiB", "deny connect b.x.test",
                      "deny connect *.x.test:1");
    if (below(6) == 0)
        return TEXT("secret %s for %s", ONE_OF("K", "L"), host);
    const char *method = ONE_OF("GET", "GET", "POST", "*", "*", "WEBSOCKET");
    const char *path = ONE_OF("/", "/*", "/*", "/a", "/a*", "/%61*", "/a/*", "/a/b", "/o*", "/ab");
    return TEXT("request %s https://%s%s %s", method, host, path,
                ONE_OF("", "", "", "total 2", "total 3", "upload 2KiB", "upload 3KiB"));
}

/* How often the request can be made, if no other is. */
static uint64_t times_allowed(const struct policy *policy, const struct http_request *request)
{
    uint64_t times = match_request(policy, request).allowed ? UINT64_MAX : 0;
    FOR_EACH(rule, policy->requests)
        if (request_rule_covers(policy, rule, request) && rule->budget.total != 0 &&
            rule->budget.total < times)
            times = rule->budget.total;
    return times;
}

/* How many bytes it can send, if nothing else is sent. */
static uint64_t bytes_allowed(const struct policy *policy, const struct http_request *request)
{
    uint64_t bytes = match_request(policy, request).allowed ? UINT64_MAX : 0;
    FOR_EACH(rule, policy->requests)
        if (rule->budget.upload != 0 && rule->budget.upload < bytes &&
            request_rule_covers(policy, rule, request))
            bytes = rule->budget.upload;
    FOR_EACH(rule, policy->hosts)
        if (rule->budget.upload != 0 && rule->budget.upload < bytes &&
            rule->port_low == request->port && host_rule_covers_name(policy, rule, request->name))
            bytes = rule->budget.upload;
    return bytes;
}

/* A bit for each secret that goes with the request. */
static unsigned secrets_sent(const struct policy *policy, const struct http_request *request)
{
    unsigned sent = 0;
    FOR_EACH(rule, policy->secrets)
        if (secret_rule_covers(policy, rule, request->name, request->port))
            sent |= 1U << (*policy_text(policy, rule->variable) - 'K');
    return match_request(policy, request).allowed ? sent : 0;
}

static bool requests_widen(const struct bundle *old, const struct bundle *new)
{
    static const struct http_request sites[] = {{.name = "a.x.test", .port = 443},
                                                {.name = "a.x.test", .port = 1},
                                                {.name = "b.x.test", .port = 443},
                                                {.name = "c.x.test", .port = 443}};
    static const char *const methods[] = {"GET", "POST", "PUT", "TRACE", "CONNECT", "WEBSOCKET"};
    static const char *const paths[] = {"/",    "/a",    "/ab", "/abc", "/a/",  "/a/b",
                                        "/a/c", "/a/bc", "/o",  "/z",   "/a/.."};
    for (size_t i = 0; i < COUNT_OF(sites) * COUNT_OF(methods) * COUNT_OF(paths); i++) {
        struct http_request request = sites[i % COUNT_OF(sites)];
        request.method = methods[i / COUNT_OF(sites) % COUNT_OF(methods)];
        request.target = paths[i / COUNT_OF(sites) / COUNT_OF(methods)];
        if (times_allowed(&new->policy, &request) > times_allowed(&old->policy, &request) ||
            bytes_allowed(&new->policy, &request) > bytes_allowed(&old->policy, &request) ||
            (secrets_sent(&new->policy, &request) & ~secrets_sent(&old->policy, &request)))
            return true;
    }
    return false;
}

/* The oracle does not add separate budgets up. */
static bool is_about_one_request(const struct finding *finding)
{
    return finding->note == NULL || !has_prefix(finding->note, "separate budgets");
}

static void requests_are_decided_exactly(void **state)
{
    (void)state;
    check(&(struct property){no_header, request_rule, requests_widen, is_about_one_request});
}

/* Guards. */

static const char *guard_rule(void)
{
    const char *kind = ONE_OF("deny", "deny", "ask", "only");
    const char *first = ONE_OF("a", "ab", "a*", "-r", "-rf", "-r*");
    const char *second = ONE_OF("", "", "a", "-f");
    return TEXT("guard x %s %s %s%s", kind, first, second,
                kind[0] == 'o' ? ONE_OF("", ", ab") : "");
}

/* 0 lets the command start, 1 asks, 2 refuses. */
static int strictness(const struct policy *policy, const char *const *arguments)
{
    int worst = 0;
    FOR_EACH(guard, policy->guards)
        if (worst < 2 && guard_objects(policy, guard, arguments))
            worst = guard->kind == GUARD_ASK ? 1 : 2;
    return worst;
}

static bool guards_widen(const struct bundle *old, const struct bundle *new)
{
    static const char *const words[] = {NULL, "a",   "ab",  "ao",  "-r",
                                        "-f", "-rf", "-or", "-of", "-ro"};
    const size_t count = COUNT_OF(words);
    for (size_t code = 0; code < count * count * count * count; code++) {
        const char *arguments[5] = {NULL};
        for (size_t i = 0, rest = code; i < 4; i++, rest /= count)
            arguments[i] = words[rest % count];
        if (strictness(&new->policy, arguments) < strictness(&old->policy, arguments))
            return true;
    }
    return false;
}

static void guards_are_decided_exactly(void **state)
{
    (void)state;
    check(&(struct property){no_header, guard_rule, guards_widen, always});
}

/* Isolations. Each is mixed with other rules, whose changes it must neither hide nor invent. */

static const char *isolation_rule(void)
{
    return below(2) == 0 ? literal_rule()
                         : ONE_OF("isolation gvisor", "isolation gvisor", "isolation vm");
}

/* How much stands between the workload and the host's kernel. */
static int distance_from_host(const struct policy *policy)
{
    int distance = 0;
    FOR_EACH(setting, policy->settings)
        distance += setting->kind == SETTING_VM ? 2 : setting->kind == SETTING_GVISOR;
    return distance;
}

static bool isolation_or_files_widen(const struct bundle *old, const struct bundle *new)
{
    return distance_from_host(&new->policy) < distance_from_host(&old->policy) ||
           literals_widen(old, new);
}

static void isolations_are_decided_exactly(void **state)
{
    (void)state;
    check(&(struct property){no_header, isolation_rule, isolation_or_files_widen,
                             is_about_host_files});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(literal_paths_are_decided_exactly),
        cmocka_unit_test(no_widening_hides_in_wildcards),
        cmocka_unit_test(no_widening_hides_where_roots_meet),
        cmocka_unit_test(no_widening_hides_between_an_image_and_the_host),
        cmocka_unit_test(no_launch_that_starts_exceeds_its_boundary),
        cmocka_unit_test(a_shorter_search_path_sheds_no_denial_or_guard),
        cmocka_unit_test(hosts_are_decided_exactly),
        cmocka_unit_test(requests_are_decided_exactly),
        cmocka_unit_test(guards_are_decided_exactly),
        cmocka_unit_test(isolations_are_decided_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

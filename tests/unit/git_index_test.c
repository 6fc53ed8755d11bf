/* The check of a git index, on indexes that git itself would never write. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "enforcer/lib/bundle/rules.h"
#include "enforcer/lib/formats/git/index.h"

#include <cmocka.h>

enum {
    FILE_MODE = 0100644
};

struct draft {
    uint8_t bytes[1024];
    size_t size;
};

static void put(struct draft *index, uint32_t number, size_t size)
{
    while (size-- > 0)
        index->bytes[index->size++] = (uint8_t)(number >> (8 * size));
}

static void put_text(struct draft *index, const char *text)
{
    while (*text != '\0')
        put(index, (uint8_t)*text++, 1);
}

static struct draft begin(uint32_t version, uint32_t entries)
{
    struct draft index = {0};
    put_text(&index, "DIRC");
    put(&index, version, 4);
    put(&index, entries, 4);
    return index;
}

static void put_fields(struct draft *index, uint32_t mode, size_t length)
{
    index->size += 24;
    put(index, mode, 4);
    index->size += 12 + GIT_SHA1_SIZE;
    put(index, (uint32_t)length, 2);
}

static void put_entry(struct draft *index, uint32_t mode, size_t length, const char *path)
{
    put_fields(index, mode, length);
    put_text(index, path);
    index->size += 8 - (index->size - 12) % 8;
}

static void put_compressed(struct draft *index, size_t length, uint32_t dropped, const char *tail)
{
    put_fields(index, FILE_MODE, length);
    put(index, dropped, 1);
    put_text(index, tail);
    index->size++;
}

static bool is_harmless(const struct draft *index)
{
    return git_index_is_harmless(index->bytes, index->size + GIT_SHA1_SIZE, GIT_SHA1_SIZE);
}

static bool entry_is_harmless(uint32_t mode, size_t length, const char *path)
{
    struct draft index = begin(2, 1);
    put_entry(&index, mode, length, path);
    return is_harmless(&index);
}

static void paths_must_stay_in_the_work_tree(void **state)
{
    (void)state;
    static const char *const inside[] = {"a", "a/b", ".gitignore", "a.git/b", "..a", "a/..."};
    static const char *const outside[] = {"/a", "../a",   "a/../b",   "./a",    "a//b",
                                          "a/", ".git/a", "a/.GIT/b", "a/.git", ".."};
    for (size_t i = 0; i < COUNT_OF(inside); i++)
        assert_true(entry_is_harmless(FILE_MODE, strlen(inside[i]), inside[i]));
    for (size_t i = 0; i < COUNT_OF(outside); i++)
        assert_false(entry_is_harmless(FILE_MODE, strlen(outside[i]), outside[i]));
}

static void odd_entries_are_refused(void **state)
{
    (void)state;
    assert_false(entry_is_harmless(040000, 1, "a"));
    assert_false(entry_is_harmless(FILE_MODE, 1, "a/b"));
    assert_false(entry_is_harmless(FILE_MODE, 4, "a/b"));
    assert_false(entry_is_harmless(FILE_MODE, 0xfff, "a"));
}

static void compressed_paths_are_put_together(void **state)
{
    (void)state;
    for (uint32_t dropped = 0; dropped < 3; dropped++) {
        struct draft index = begin(4, 2);
        put_compressed(&index, 4, 0, ".gix");
        put_compressed(&index, 7 - dropped, dropped, "t/a");
        assert_int_equal(is_harmless(&index), dropped != 1);
    }
}

static void count_in_turn(void *context, const char *path)
{
    unsigned long *seen = context;
    assert_int_equal(strtoul(path, NULL, 10), (*seen)++);
}

/* Entries of every length fall on the edges of the parts in which the file is read. */
static void submodules_are_listed_from_a_long_file(void **state)
{
    enum {
        SUBMODULES = 3000,
        SUBMODULE_MODE = 0160000
    };
    (void)state;
    for (uint32_t version = 2; version <= 4; version += 2) {
        FILE *file = tmpfile();
        const struct draft header = begin(version, SUBMODULES);
        assert_int_equal(fwrite(header.bytes, header.size, 1, file), 1);
        char path[128] = "";
        for (int i = 0; i < SUBMODULES; i++) {
            struct draft entry = {.size = header.size};
            const size_t dropped = strlen(path);
            const size_t length = (size_t)snprintf(path, sizeof(path), "%0*d", i % 101, i);
            if (version == 2) {
                put_entry(&entry, SUBMODULE_MODE, length, path);
            } else {
                put_fields(&entry, SUBMODULE_MODE, length);
                put(&entry, (uint32_t)dropped, 1);
                put_text(&entry, path);
                entry.size++;
            }
            assert_int_equal(fwrite(entry.bytes + header.size, entry.size - header.size, 1, file),
                             1);
        }
        rewind(file);
        unsigned long seen = 0;
        git_index_list_submodules(file, GIT_SHA1_SIZE, count_in_turn, &seen);
        assert_int_equal(seen, SUBMODULES);
        assert_int_equal(fclose(file), 0);
    }
}

static void offsets_must_agree_with_the_entries(void **state)
{
    (void)state;
    for (uint32_t shifts = 0; shifts < 4; shifts++) {
        struct draft index = begin(2, 1);
        put_entry(&index, FILE_MODE, 1, "a");
        const uint32_t extensions = (uint32_t)index.size;
        put_text(&index, "IEOT");
        const uint32_t table[] = {12, 1, 12 + (shifts & 1), 1};
        for (size_t i = 0; i < COUNT_OF(table); i++)
            put(&index, table[i], 4);
        put_text(&index, "EOIE");
        put(&index, 4 + GIT_SHA1_SIZE, 4);
        put(&index, extensions + (shifts & 2), 4);
        index.size += GIT_SHA1_SIZE;
        assert_int_equal(is_harmless(&index), shifts == 0);
    }
}

static void a_cut_index_is_refused_and_another_file_is_not(void **state)
{
    (void)state;
    struct draft index = begin(2, 1);
    put_entry(&index, FILE_MODE, 1, "a");
    while (--index.size >= 12)
        assert_false(is_harmless(&index));
    index = (struct draft){.size = 41};
    assert_true(is_harmless(&index));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_must_stay_in_the_work_tree),
        cmocka_unit_test(odd_entries_are_refused),
        cmocka_unit_test(compressed_paths_are_put_together),
        cmocka_unit_test(submodules_are_listed_from_a_long_file),
        cmocka_unit_test(offsets_must_agree_with_the_entries),
        cmocka_unit_test(a_cut_index_is_refused_and_another_file_is_not),
    };
    return cmocka_run_group_tests_name("git_index", tests, NULL, NULL);
}

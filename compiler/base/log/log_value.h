/*
 * This module parses one line of an audit log as JSON. A log has millions of lines, and jansson,
 * which allocates each value, takes several times as long. The line may hold any bytes.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "compiler/base/arena.h"

enum value_type {
    VALUE_OTHER, /* null, or a number that is no integer */
    VALUE_FALSE,
    VALUE_TRUE,
    VALUE_INTEGER,
    VALUE_TEXT,
    VALUE_ARRAY,
    VALUE_OBJECT
};

/* Values lie in one array, each followed by all that it holds. */
struct value {
    enum value_type type;
    uint32_t extent;   /* how many places of that array it takes */
    uint64_t key_head; /* see `key_head` */
    const char *key;   /* "" outside an object */
    const char *text;  /* valid UTF-8; "" for another type */
    uint64_t number;   /* 0 for another type, or if it is negative */
};

/* Start with zeros. A result lasts until the next call on the same parser. */
struct value_parser {
    struct value *values;
    size_t capacity;
    char *texts;
    size_t room;
};

/* Returns NULL unless the bytes are one JSON value, with no key twice in an object. */
const struct value *value_parse(struct value_parser *parser, const char *bytes, size_t size);
void value_parser_free(struct value_parser *parser);
/* A copy of one of jansson's objects, or NULL. */
const struct value *value_of(struct arena *arena, const json_t *object);

/* These undo and make the escapes that text from a user or a workload has in a record. */
const char *log_text_decoded(struct arena *arena, const char *text);
const char *log_text_encoded(struct arena *arena, const char *text);

/* The items of an array or the members of an object. Any other value, and NULL, has none. */
#define EACH_VALUE(item, holder)                                                                   \
    for (const struct value *item = (holder) == NULL ? NULL : (holder) + 1;                        \
         (item) != NULL && (item) < (holder) + (holder)->extent; (item) += (item)->extent)

/* A key's first eight bytes. These functions are inline so that a literal's is a constant. */
static inline uint64_t key_head(const char *key, size_t length)
{
    uint64_t head = 0;
    memcpy(&head, key, length < sizeof(head) ? length : sizeof(head));
    return head;
}

/* A member of any value, or NULL. */
static inline const struct value *member_of(const struct value *object, const char *key)
{
    const size_t length = strlen(key);
    const uint64_t head = key_head(key, length);
    EACH_VALUE(member, object)
        if (member->key_head == head && (length < sizeof(head) || strcmp(member->key, key) == 0))
            return member;
    return NULL;
}

/* These give "", 0 or false for a member that is missing, or of another type. */
static inline const char *text_in(const struct value *object, const char *key)
{
    const struct value *member = member_of(object, key);
    return member == NULL ? "" : member->text;
}

static inline uint64_t number_in(const struct value *object, const char *key)
{
    const struct value *member = member_of(object, key);
    return member == NULL ? 0 : member->number;
}

static inline bool has_text(const struct value *object, const char *key, const char *text)
{
    return strcmp(text_in(object, key), text) == 0;
}

static inline bool has_type(const struct value *object, const char *key, enum value_type type)
{
    const struct value *member = member_of(object, key);
    return member != NULL && member->type == type;
}

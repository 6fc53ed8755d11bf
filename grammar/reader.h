/* This header declares what the lexer and the parser share while they read one file. */
#pragma once

#include "grammar/tree.h"

struct reader {
    struct arena *arena;
    struct diagnostics *diagnostics;
    struct tree *tree;
    struct span span;             /* of the text that the lexer matched last */
    struct span next;             /* where the next match starts */
    struct token *last;           /* the last token, of any kind */
    const struct token *first;    /* of the rule being read; NULL between rules */
    const struct token *previous; /* the one before `current` in that rule, or NULL */
    const struct token *current;  /* the last one in that rule; NULL once its line has ended */
    bool broken;                  /* the rule has had its error: more would only echo it */
};

/* Runs the lexer and the parser over `text`. */
void reader_run(struct reader *reader, const char *text, size_t size);

/* For the lexer. */
void reader_advance(struct reader *reader, const char *text, size_t length);
struct token *reader_token(struct reader *reader, enum token_kind kind);
struct token *reader_rule_keyword(struct reader *reader);
/* Whether a rule ends at this line break: one has begun, and its last token is no comma. */
bool reader_at_rule_end(const struct reader *reader);
void reader_reject(struct reader *reader, struct span span, const struct problem *problem);

/* For the parser. `names` are those of the tokens that could have come. */
void reader_unexpected(struct reader *reader, const char *const *names, size_t count);
void reader_end_rule(struct reader *reader, const struct rule *rule);
struct span span_through(struct span first, struct span last);

/* What is wrong with the file as a whole, or with a token's spelling; or NULL. */
const struct problem *check_encoding(struct arena *arena, const struct source *source);
const struct problem *check_spelling(struct arena *arena, const struct token *token,
                                     struct span *where);

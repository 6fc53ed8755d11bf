/* The syntax tree holds one policy file. It says what was written, and nothing of what it means. */
#pragma once

#include "compiler/base/diagnostics.h"

enum {
    MAX_WORD_SIZE = 4095
};

enum token_kind {
    TOKEN_WORD,
    TOKEN_KEYWORD, /* a word that acts as a keyword where it stands, so its case is free */
    TOKEN_QUOTED,
    TOKEN_COMMA,
    TOKEN_COMMENT,
};

struct token {
    enum token_kind kind;
    const char *text; /* without quotes and escapes */
    struct span span;
    bool starts_rule;
    struct token *next; /* in the file, comments included */
};

struct words {
    TABLE(struct token *) list;
};

/* A number with its unit, which may have been two words. */
struct amount {
    const char *text;
    struct span span;
};

enum option_kind {
    OPTION_AT,
    OPTION_OPTIONAL,
    OPTION_KILL_LARGEST,
    OPTION_GRACE,
    OPTION_BEST_EFFORT,
    OPTION_FILE,
    OPTION_DIRECTORY,
    OPTION_SIZE,
    OPTION_TCP,
    OPTION_TLS,
    OPTION_HTTP,
    OPTION_UDP,
    OPTION_ECH,
    OPTION_PRIVATE,
    OPTION_UPLOAD,
    OPTION_RATE,
    OPTION_TOTAL,
    OPTION_SHARED_NETWORK,
    OPTION_ASK,
    OPTION_KINDS
};

struct rule_option {
    enum option_kind kind;
    const struct token *keyword;
    struct amount amount;      /* for those that take one */
    const struct token *place; /* for `at` */
};

struct rule_options {
    TABLE(struct rule_option) list;
};

enum syntax_kind {
    SYNTAX_AMBIT,
    SYNTAX_USE,
    SYNTAX_PARAM,
    SYNTAX_PATH_RULE, /* `read`, `hide` and the like; not `path` */
    SYNTAX_PATH,
    SYNTAX_GUARD,
    SYNTAX_CONNECT,
    SYNTAX_DENY_CONNECT,
    SYNTAX_REQUEST,
    SYNTAX_SECRET,
    SYNTAX_LISTEN,
    SYNTAX_NETWORK,
    SYNTAX_ENV,
    SYNTAX_SETENV,
    SYNTAX_SYSCALL,
    SYNTAX_DENY_SYSCALL,
    SYNTAX_LIMIT,
    SYNTAX_REQUIRE,
    SYNTAX_ISOLATION,
    SYNTAX_IMAGE,
    SYNTAX_WORKDIR,
    SYNTAX_EXPECT,
    SYNTAX_KINDS
};

struct param_syntax {
    struct words under;
    const struct token *fallback; /* or NULL */
};

struct guard_syntax {
    enum guard_kind kind;
    TABLE(struct words) phrases; /* one for `deny` and `ask`, the alternatives for `only` */
    struct amount amount;        /* for `rate` and `total` */
};

enum expected_verdict {
    EXPECT_DENY,
    EXPECT_ALLOW,
    EXPECT_ASK,
};

struct expect_syntax {
    enum expected_verdict verdict;
    struct words request;
};

struct rule {
    enum syntax_kind kind;
    struct span span;
    struct words items; /* what the rule is about: its list, or the one name that it starts with */
    struct rule_options options;
    const struct token *reason; /* or NULL */
    union {
        enum path_kind path_kind;
        struct param_syntax param;
        struct guard_syntax guard;
        struct expect_syntax expect;
        const struct token *method;   /* of `request` */
        const struct token *variable; /* of `secret` */
        const struct token *value;    /* of `setenv`; of `network`, or NULL */
        struct amount limit;
    };
};

struct tree {
    const struct source *source;
    TABLE(struct rule) rules; /* those without a syntax error */
    const struct token *tokens;
    bool lacks_declarations; /* a `param` or a `use` was lost to a syntax error */
};

/* Allocates from the diagnostics' arena. Always gives a tree, with the rules that could be read. */
const struct tree *tree_parse(const struct source *source, struct diagnostics *diagnostics);

/* Whether the token is this keyword: not quoted, and in any letter case. */
bool token_is(const struct token *token, const char *keyword);

/* Whether the text is UTF-8, with no character that is refused in a token of this kind. */
bool token_may_hold(enum token_kind kind, const char *text);

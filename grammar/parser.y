/*
 * This is the grammar of a policy. Its actions build the tree of grammar/tree.h, and nothing more.
 */
%require "3.6"
%define api.pure full
%define api.prefix {policy_}
%define api.token.prefix {SYMBOL_}
%define api.location.type {struct span}
%define parse.error custom
%define parse.lac full
%locations
%param {void *scanner}
%parse-param {struct reader *reader}

%code requires {
#include "grammar/reader.h"
}

%code provides {
int policy_lex(POLICY_STYPE *value, POLICY_LTYPE *span, void *scanner);
}

%code {
#define YYLLOC_DEFAULT(span, parts, count)                                                         \
    ((span) = (count) ? span_through(YYRHSLOC(parts, 1), YYRHSLOC(parts, count))                   \
                      : YYRHSLOC(parts, 0))

#define RULE(...) keep(reader, (struct rule){.kind = __VA_ARGS__})
#define PUSH(table, item) (*APPEND(reader->arena, table) = (item))
#define FLAG(kind, keyword) ((struct rule_option){kind, keyword, {0}, NULL})

static struct rule *keep(struct reader *reader, struct rule rule)
{
    struct rule *kept = arena_alloc(reader->arena, 1, sizeof(*kept));
    *kept = rule;
    return kept;
}

static struct words one(struct reader *reader, const struct token *token)
{
    struct words words = {0};
    PUSH(words.list, token);
    return words;
}

static struct amount join(struct reader *reader, const struct token *number, const char *between,
                          const struct token *rest)
{
    return (struct amount){arena_format(reader->arena, "%s%s%s", number->text, between, rest->text),
                           span_through(number->span, rest->span)};
}

static void policy_error(const struct span *span, void *scanner, struct reader *reader,
                         const char *message)
{
    (void)scanner;
    ERROR_AT(reader->diagnostics, *span, NULL, "%s", message);
}
}

%initial-action { @$ = reader->next; }

%union {
    struct token *token;
    struct words words;
    struct amount amount;
    struct rule_option option;
    struct rule_options options;
    struct param_syntax param;
    struct guard_syntax guard;
    struct rule *rule;
    enum syntax_kind kind;
    enum path_kind path_kind;
    enum expected_verdict verdict;
}

/* An alias in capitals is a class of tokens; any other is the keyword itself. */
%token END_OF_LINE "END"
%token <token> WORD "WORD" NUMBER "NUMBER" QUOTED "QUOTED" COMMA "COMMA"
%token <token>
    AMBIT "ambit" USE "use" PARAM "param" READ "read" WRITE "write" DRAFT "draft"
    SCRATCH "scratch" PROTECT "protect" HIDE "hide" DEVICE "device" SOCKET "socket" RUN "run"
    LOAD "load" PATH "path" GUARD "guard" CONNECT "connect" REQUEST "request" SECRET "secret"
    LISTEN "listen" NETWORK "network" ENV "env" SETENV "setenv" SYSCALL "syscall" LIMIT "limit"
    REQUIRE "require" ISOLATION "isolation" EXPECT "expect" ALLOW "allow" DENY "deny"
    ONLY "only" ASK "ask" FOR "for" UNDER "under" DEFAULT "default" OPTIONAL "optional"
    BEST_EFFORT "best-effort" SIZE "size" TCP "tcp" TLS "tls" HTTP "http" UDP "udp"
    PRIVATE "private" UPLOAD "upload" RATE "rate" TOTAL "total" SHARED_NETWORK "shared-network"
    ECH "ech" CHECKOUT "checkout" KEEP "keep" FILE "file" DIRECTORY "directory"
    KILL_LARGEST "kill-largest" GRACE "grace" IMAGE "image" WORKDIR "workdir" AT "at"
    BECAUSE "because"

%type <token> word term keyword plain reason
%type <words> list terms phrase
%type <amount> amount
%type <option> option
%type <options> options
%type <param> bounds
%type <guard> guard alternatives
%type <rule> rule
%type <kind> listing
%type <path_kind> path_kind
%type <verdict> verdict

%%

policy
    : %empty
    | policy rule reason END_OF_LINE  { $2->span = @2; $2->reason = $3; reader_end_rule(reader, $2); }
    | policy error END_OF_LINE        { reader_end_rule(reader, NULL); yyerrok; }
    ;

rule
    : listing list options            { $$ = RULE($1, .items = $2, .options = $3); }
    | path_kind list options          { $$ = RULE(SYNTAX_PATH_RULE, .path_kind = $1, .items = $2, .options = $3); }
    | AMBIT word                      { $$ = RULE(SYNTAX_AMBIT, .items = one(reader, $2)); }
    | IMAGE word                      { $$ = RULE(SYNTAX_IMAGE, .items = one(reader, $2)); }
    | WORKDIR word                    { $$ = RULE(SYNTAX_WORKDIR, .items = one(reader, $2)); }
    | PARAM word bounds               { $$ = RULE(SYNTAX_PARAM, .items = one(reader, $2), .param = $3); }
    | GUARD word guard                { $$ = RULE(SYNTAX_GUARD, .items = one(reader, $2), .guard = $3); }
    | REQUEST word list options       { $$ = RULE(SYNTAX_REQUEST, .method = $2, .items = $3, .options = $4); }
    | SECRET word FOR list            { $$ = RULE(SYNTAX_SECRET, .variable = $2, .items = $4); }
    | SETENV word word                { $$ = RULE(SYNTAX_SETENV, .items = one(reader, $2), .value = $3); }
    | LIMIT term amount options       { $$ = RULE(SYNTAX_LIMIT, .items = one(reader, $2), .limit = $3, .options = $4); }
    | NETWORK term                    { $$ = RULE(SYNTAX_NETWORK, .items = one(reader, $2)); }
    | NETWORK term word               { $$ = RULE(SYNTAX_NETWORK, .items = one(reader, $2), .value = $3); }
    | REQUIRE terms                   { $$ = RULE(SYNTAX_REQUIRE, .items = $2); }
    | ISOLATION term options          { $$ = RULE(SYNTAX_ISOLATION, .items = one(reader, $2), .options = $3); }
    | EXPECT verdict term phrase      { $$ = RULE(SYNTAX_EXPECT, .items = one(reader, $3), .expect = {$2, $4}); }
    ;

listing
    : USE                             { $$ = SYNTAX_USE; }
    | PATH                            { $$ = SYNTAX_PATH; }
    | CONNECT                         { $$ = SYNTAX_CONNECT; }
    | DENY CONNECT                    { $$ = SYNTAX_DENY_CONNECT; }
    | LISTEN                          { $$ = SYNTAX_LISTEN; }
    | ENV                             { $$ = SYNTAX_ENV; }
    | SYSCALL                         { $$ = SYNTAX_SYSCALL; }
    | DENY SYSCALL                    { $$ = SYNTAX_DENY_SYSCALL; }
    ;

path_kind
    : READ                            { $$ = PATH_READ; }
    | WRITE                           { $$ = PATH_WRITE; }
    | DRAFT                           { $$ = PATH_DRAFT; }
    | SCRATCH                         { $$ = PATH_SCRATCH; }
    | KEEP                            { $$ = PATH_KEEP; }
    | PROTECT                         { $$ = PATH_PROTECT; }
    | HIDE                            { $$ = PATH_HIDE; }
    | DEVICE                          { $$ = PATH_DEVICE; }
    | SOCKET                          { $$ = PATH_SOCKET; }
    | RUN                             { $$ = PATH_RUN; }
    | DENY RUN                        { $$ = PATH_DENY_RUN; }
    | LOAD                            { $$ = PATH_LOAD; }
    | CHECKOUT                        { $$ = PATH_CHECKOUT; }
    ;

bounds
    : %empty                          { $$ = (struct param_syntax){0}; }
    | UNDER list                      { $$ = (struct param_syntax){.under = $2}; }
    | DEFAULT word                    { $$ = (struct param_syntax){.fallback = $2}; }
    | UNDER list DEFAULT word         { $$ = (struct param_syntax){$2, $4}; }
    | DEFAULT word UNDER list         { $$ = (struct param_syntax){$4, $2}; }
    ;

guard
    : DENY phrase                     { $$ = (struct guard_syntax){.kind = GUARD_DENY}; PUSH($$.phrases, $2); }
    | ASK phrase                      { $$ = (struct guard_syntax){.kind = GUARD_ASK}; PUSH($$.phrases, $2); }
    | ONLY alternatives               { $$ = $2; }
    | RATE amount                     { $$ = (struct guard_syntax){.kind = GUARD_RATE, .amount = $2}; }
    | TOTAL amount                    { $$ = (struct guard_syntax){.kind = GUARD_TOTAL, .amount = $2}; }
    ;

alternatives
    : phrase                          { $$ = (struct guard_syntax){.kind = GUARD_ONLY}; PUSH($$.phrases, $1); }
    | alternatives COMMA phrase       { $$ = $1; PUSH($$.phrases, $3); }
    ;

verdict
    : ALLOW                           { $$ = EXPECT_ALLOW; }
    | DENY                            { $$ = EXPECT_DENY; }
    | ASK                             { $$ = EXPECT_ASK; }
    ;

/* Any option may follow any list here, so that the resolver can say which ones a rule takes. */
options
    : %empty                          { $$ = (struct rule_options){0}; }
    | options option                  { $$ = $1; PUSH($$.list, $2); }
    ;

option
    : OPTIONAL                        { $$ = FLAG(OPTION_OPTIONAL, $1); }
    | BEST_EFFORT                     { $$ = FLAG(OPTION_BEST_EFFORT, $1); }
    | TCP                             { $$ = FLAG(OPTION_TCP, $1); }
    | TLS                             { $$ = FLAG(OPTION_TLS, $1); }
    | HTTP                            { $$ = FLAG(OPTION_HTTP, $1); }
    | UDP                             { $$ = FLAG(OPTION_UDP, $1); }
    | ECH                             { $$ = FLAG(OPTION_ECH, $1); }
    | PRIVATE                         { $$ = FLAG(OPTION_PRIVATE, $1); }
    | ASK                             { $$ = FLAG(OPTION_ASK, $1); }
    | SHARED_NETWORK                  { $$ = FLAG(OPTION_SHARED_NETWORK, $1); }
    | FILE                            { $$ = FLAG(OPTION_FILE, $1); }
    | DIRECTORY                       { $$ = FLAG(OPTION_DIRECTORY, $1); }
    | KILL_LARGEST                    { $$ = FLAG(OPTION_KILL_LARGEST, $1); }
    | AT word                         { $$ = FLAG(OPTION_AT, $1); $$.place = $2; }
    | GRACE amount                    { $$ = (struct rule_option){OPTION_GRACE, $1, $2, NULL}; }
    | SIZE amount                     { $$ = (struct rule_option){OPTION_SIZE, $1, $2, NULL}; }
    | UPLOAD amount                   { $$ = (struct rule_option){OPTION_UPLOAD, $1, $2, NULL}; }
    | RATE amount                     { $$ = (struct rule_option){OPTION_RATE, $1, $2, NULL}; }
    | TOTAL amount                    { $$ = (struct rule_option){OPTION_TOTAL, $1, $2, NULL}; }
    ;

/* `1,5GiB` is read whole, to be refused by name. */
amount
    : plain                           { $$ = (struct amount){$1->text, @1}; }
    | NUMBER plain                    { $$ = join(reader, $1, " ", $2); }
    | NUMBER COMMA plain              { $$ = join(reader, $1, ",", $3); }
    | NUMBER COMMA NUMBER plain       { $$ = join(reader, $1, ",", $3); }
    ;

reason
    : %empty                          { $$ = NULL; }
    | BECAUSE QUOTED                  { $$ = $2; }
    ;

list
    : word                            { $$ = one(reader, $1); }
    | list COMMA word                 { $$ = $1; PUSH($$.list, $3); }
    ;

terms
    : term                            { $$ = one(reader, $1); }
    | terms COMMA term                { $$ = $1; PUSH($$.list, $3); }
    ;

phrase
    : word                            { $$ = one(reader, $1); }
    | phrase word                     { $$ = $1; PUSH($$.list, $2); }
    ;

/* One of a fixed set of words that the resolver knows, such as the kind of a limit. */
term
    : word                            { $$ = $1; if ($$->kind == TOKEN_WORD) $$->kind = TOKEN_KEYWORD; }
    ;

word
    : plain
    | keyword                         { $$ = $1; $$->kind = TOKEN_WORD; }
    ;

plain: WORD | NUMBER | QUOTED ;

keyword
    : AMBIT | USE | PARAM | READ | WRITE | DRAFT | SCRATCH | PROTECT | HIDE | DEVICE | SOCKET | RUN
    | LOAD | PATH | GUARD | CONNECT | REQUEST | SECRET | LISTEN | NETWORK | ENV | SETENV | SYSCALL
    | LIMIT | REQUIRE | ISOLATION | EXPECT | ALLOW | DENY | ONLY | ASK | FOR | UNDER | DEFAULT
    | OPTIONAL | BEST_EFFORT | SIZE | TCP | TLS | HTTP | UDP | PRIVATE | UPLOAD | RATE | TOTAL
    | SHARED_NETWORK | ECH | CHECKOUT | KEEP | FILE | DIRECTORY | KILL_LARGEST | GRACE
    | IMAGE | WORKDIR | AT
    ;

%%

static int yyreport_syntax_error(const yypcontext_t *context, void *scanner, struct reader *reader)
{
    (void)scanner;
    yysymbol_kind_t symbols[YYNTOKENS];
    const char *names[YYNTOKENS];
    const int count = yypcontext_expected_tokens(context, symbols, YYNTOKENS);
    if (count < 0)
        return count;

    size_t named = 0;
    for (int i = 0; i < count; i++)
        if (symbols[i] != YYSYMBOL_YYEOF)
            names[named++] = yysymbol_name(symbols[i]);
    reader_unexpected(reader, names, named);
    return 0;
}

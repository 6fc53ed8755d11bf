/*
 * This file cuts a policy into tokens. Keywords are not reserved: the grammar takes any but
 * `because` as a plain word where a value belongs.
 */
%option reentrant bison-bridge bison-locations prefix="policy_" extra-type="struct reader *"
%option 8bit case-insensitive never-interactive nodefault noinput nounput noyywrap warn

%{
#include "grammar/parser.tab.h"

#define YYSTYPE POLICY_STYPE
#define YYLTYPE POLICY_LTYPE
#define YY_USER_ACTION                                                                             \
    reader_advance(yyextra, yytext, (size_t)yyleng);                                               \
    *yylloc = yyextra->span;

#define EMIT(symbol, kind) return (yylval->token = reader_token(yyextra, kind), SYMBOL_##symbol)
#define KEYWORD(symbol) EMIT(symbol, TOKEN_KEYWORD)
#define RULE(symbol) return (yylval->token = reader_rule_keyword(yyextra), SYMBOL_##symbol)

int policy_get_column(yyscan_t scanner);
void policy_set_column(int column, yyscan_t scanner);
%}

BREAK   \r?\n
BARE    [^ \t\n,#"]
LAST    [^ \t\n,#"\r]
INSIDE  ([^"\\\n\r]|\\[^\n\r]|\r[^\n"\\\r])

%%

[ \t]+              ;
#([^\n]*[^\r\n])?   reader_token(yyextra, TOKEN_COMMENT);
\r*{BREAK}          { if (reader_at_rule_end(yyextra)) {
                          yyextra->previous = yyextra->current;
                          yyextra->current = NULL;
                          return SYMBOL_END_OF_LINE;
                      } }
<<EOF>>             { if (yyextra->current == NULL)
                          return SYMBOL_YYEOF;
                      yyextra->previous = yyextra->current;
                      yyextra->current = NULL;
                      return SYMBOL_END_OF_LINE; }
,                   EMIT(COMMA, TOKEN_COMMA);

ambit               RULE(AMBIT);
checkout            RULE(CHECKOUT);
connect             RULE(CONNECT);
deny                RULE(DENY);
device              RULE(DEVICE);
draft               RULE(DRAFT);
env                 RULE(ENV);
expect              RULE(EXPECT);
guard               RULE(GUARD);
hide                RULE(HIDE);
image               RULE(IMAGE);
isolation           RULE(ISOLATION);
keep                RULE(KEEP);
limit               RULE(LIMIT);
listen              RULE(LISTEN);
load                RULE(LOAD);
network             RULE(NETWORK);
param               RULE(PARAM);
path                RULE(PATH);
protect             RULE(PROTECT);
read                RULE(READ);
request             RULE(REQUEST);
require             RULE(REQUIRE);
run                 RULE(RUN);
scratch             RULE(SCRATCH);
secret              RULE(SECRET);
setenv              RULE(SETENV);
socket              RULE(SOCKET);
syscall             RULE(SYSCALL);
use                 RULE(USE);
workdir             RULE(WORKDIR);
write               RULE(WRITE);

allow               KEYWORD(ALLOW);
ask                 KEYWORD(ASK);
at                  KEYWORD(AT);
because             KEYWORD(BECAUSE);
best-effort         KEYWORD(BEST_EFFORT);
default             KEYWORD(DEFAULT);
directory           KEYWORD(DIRECTORY);
ech                 KEYWORD(ECH);
file                KEYWORD(FILE);
for                 KEYWORD(FOR);
grace               KEYWORD(GRACE);
http                KEYWORD(HTTP);
kill-largest        KEYWORD(KILL_LARGEST);
only                KEYWORD(ONLY);
optional            KEYWORD(OPTIONAL);
private             KEYWORD(PRIVATE);
rate                KEYWORD(RATE);
shared-network      KEYWORD(SHARED_NETWORK);
size                KEYWORD(SIZE);
tcp                 KEYWORD(TCP);
tls                 KEYWORD(TLS);
total               KEYWORD(TOTAL);
udp                 KEYWORD(UDP);
under               KEYWORD(UNDER);
upload              KEYWORD(UPLOAD);

[0-9][0-9.]*        EMIT(NUMBER, TOKEN_WORD);
{BARE}*{LAST}|\r+   EMIT(WORD, TOKEN_WORD);
\"{INSIDE}*\"?      EMIT(QUOTED, TOKEN_QUOTED);

%%

void reader_run(struct reader *reader, const char *text, size_t size)
{
    yyscan_t scanner = NULL;
    if (policy_lex_init_extra(reader, &scanner) != 0) {
        ERROR_AT(reader->diagnostics, reader->next, NULL, "out of memory");
        return;
    }
    policy__scan_bytes(text, (int)size, scanner);
    if (policy_parse(scanner, reader) != 0)
        ERROR_AT(reader->diagnostics, reader->span, NULL, "the rest of the file cannot be read");
    policy_lex_destroy(scanner);
}

/* What the scenarios share. Each is a user of libambit, which test_scenarios.py starts by name. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sdk/c/ambit.h"

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))
#define FAILS_WITH(failed, error) CHECK((failed) && errno == (error) && *ambit_error() != '\0')
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define LAUNCH(...) (&(struct ambit_launch){.programs = programs, .file = __VA_ARGS__})
#define SCRIPT(text) (&(struct ambit_command){.arguments = WORDS("sh", "-c", text)})

enum {
    PATIENCE_MS = 300000
};

struct scenario {
    const char *name;
    void (*play)(void);
};

/* Each list ends with a NULL name. */
extern const struct scenario call_scenarios[];
extern const struct scenario owner_scenarios[];

/* From the command line. */
extern const char *programs;
extern const char *bundle;
extern const char *const *options;

_Noreturn void check_failed(const char *file, int line, const char *condition);

struct ambit_sandbox *hold(unsigned flags);
struct ambit_call *start(struct ambit_sandbox *sandbox, const struct ambit_command *command);

/* Reads to the end. Returns the start of both outputs, valid until this thread's next call. */
const char *finish(struct ambit_call *call);
/* Reads until the command has printed something. */
void await_output(struct ambit_call *call);
/* Whether the command prints just this, and ends so. */
bool gives(struct ambit_sandbox *sandbox, const struct ambit_command *command, const char *text,
           enum ambit_end end, int status);
bool prints(struct ambit_sandbox *sandbox, const char *script, const char *text);

/* Tells the test that it may look, and waits for a line from it. */
void let_test_look(void);

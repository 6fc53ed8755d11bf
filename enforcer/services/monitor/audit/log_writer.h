/*
 * This module sends one run's records to the audit service, which numbers, chains and delivers
 * them. A record that cannot be sent ends the run. The monitor calls it, without privilege.
 */
#pragma once

#include <jansson.h>

struct log_writer {
    int file;     /* the socket; -1 once it is closed */
    char *unsent; /* whole lines */
    size_t size;
    size_t added_bytes; /* about how many the audit service adds to each record */
};

/* Returns once the record has been delivered. Both functions release `record`. */
void log_writer_open(struct log_writer *writer, int file, json_t *record);
/* Returns about how long its line in the log will be. */
size_t log_writer_add(struct log_writer *writer, json_t *record);
/* Later records get these labels, which are a JSON object. */
void log_writer_label(struct log_writer *writer, const char *object);
void log_writer_flush(struct log_writer *writer);
void log_writer_close(struct log_writer *writer);

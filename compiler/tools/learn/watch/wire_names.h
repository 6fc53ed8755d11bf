/*
 * This module finds host names in bytes that the job sent or received. The bytes may be anything.
 */
#pragma once

#include "compiler/tools/learn/job_record.h"

/* Adds each address in a DNS reply, under the name in its question. */
void wire_read_answers(struct record *record, const uint8_t *bytes, size_t size);

/*
 * Sets the protocol and the claim from a connection's first bytes. Returns false to ask for more.
 */
bool wire_read_opening(struct arena *arena, struct connection *connection, const uint8_t *bytes,
                       size_t size);

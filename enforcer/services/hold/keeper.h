/*
 * The keeper makes the socket of a held sandbox, and removes it. It has the caller's rights and a
 * session of its own, so that it outlives a supervisor that is killed.
 */
#pragma once

/* Sends the listener on `channel`, and ends when that closes. */
_Noreturn void keeper_serve(const char *path, int channel);

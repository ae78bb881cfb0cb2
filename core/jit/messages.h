/* Texts that compiled code makes while it runs, and the interpreter too. */
#ifndef LOCKSTEP_JIT_MESSAGES_H
#define LOCKSTEP_JIT_MESSAGES_H

#include <lockstep/plugin.h>

/* A check's message, with its two numbers in place of {a} and {b}. */
void jit_fill_check_message(char *text, size_t capacity, const char *message, int64_t a, int64_t b);

/* One piece of what a kernel in Tile IR prints. */
void jit_print_tile_number(const lockstep_invocation_t *invocation, const char *format,
                           int64_t bits, bool is_float);

#endif

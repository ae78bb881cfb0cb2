/* The compile cache: files named by a hash of all that affects their contents. It is only ever an
 * economy, so no failure here is an error. docs/command.md says where it is and how large. */
#ifndef LOCKSTEP_CACHE_CACHE_H
#define LOCKSTEP_CACHE_CACHE_H

#include "support/text.h"

#include <lockstep/plugin.h>

/* Of the op with its locations, the settings, and this build of Lockstep, MLIR and LLVM. */
lockstep_key_t cache_key(MlirOperation op, const char *settings);
/* Every option, for `settings`. */
void text_append_options(text_t *text, const lockstep_options_t *options);
/* False if there is no whole entry. */
bool cache_load(lockstep_key_t key, lockstep_writer_t write, void *user);
void cache_store(lockstep_key_t key, const void *data, size_t size);

/* An entry's file, apart from the folder. The payload lies inside `file`; NULL if it is damaged. */
const char *cache_payload(lockstep_key_t key, const char *file, size_t file_size, size_t *out_size);

#endif

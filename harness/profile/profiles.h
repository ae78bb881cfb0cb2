/* The GPU model's counts for one launch, as JSON and as text. docs/profile.md shows both. */
#ifndef LOCKSTEP_PROFILE_PROFILES_H
#define LOCKSTEP_PROFILE_PROFILES_H

#include "output/output.h"

#include <lockstep/profile.h>

/* `entry` gives the text of its lines; with NULL they are read from the files that the PTX names.
 */
json_t *profile_as_json(const lockstep_profile_t *profile, const lockstep_entry_t *entry);
void profile_append_text(text_t *text, const json_t *launch);

#endif

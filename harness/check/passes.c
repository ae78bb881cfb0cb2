/* An agreement says nothing about passes that found nothing to do. */
#include "check/checker.h"
#include "output/output.h"

void passes_note_idle(const lockstep_entry_t *written, const lockstep_entry_t *lowered,
                      report_t *report) {
  const lockstep_lowering_t no_passes = LOCKSTEP_LOWERING_INIT; /* which still marks arguments */
  const lockstep_entry_t *untouched = NULL;
  if (lockstep_derive_lowered_entry(written, &no_passes, &untouched, NULL) != LOCKSTEP_OK) return;
  text_t before = {0}, after = {0};
  lockstep_entry_print(untouched, text_write, &before);
  lockstep_entry_print(lowered, text_write, &after);
  if (same_string(before.data, after.data)) report_add_note(report, IDLE_PASSES_NOTE);
  text_free(&before);
  text_free(&after);
  lockstep_module_destroy(lockstep_entry_module(untouched));
}

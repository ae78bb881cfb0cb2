#include "calls/faults.h"

#include "calls/printed.h"
#include "support/text.h"

#include <lockstep/tile.h>
#include <sys/stat.h>

/* PTX and Tile IR name the files that they were compiled from, which may still be there. */
static char *line_of_file(const char *file, int line) {
  enum { MOST_BYTES = 16 << 20 };
  struct stat status;
  text_t whole = {0}, text = {0};
  bool is_read = file && !stat(file, &status) && S_ISREG(status.st_mode) &&
                 text_read_file_within(&whole, file, MOST_BYTES);
  const char *at = is_read && line > 0 ? text_string(&whole) : NULL;
  for (; at && line > 1; line--)
    if ((at = strchr(at, '\n'))) at++;
  at = at ? at + strspn(at, " \t") : "";
  text_append(&text, at, strcspn(at, "\r\n"));
  text_free(&whole);
  return text.data;
}

char *faults_source_line(const lockstep_entry_t *entry, const char *file, int line) {
  if (!entry) return line_of_file(file, line);
  size_t size = 0;
  const char *start = lockstep_module_line(lockstep_entry_module(entry), file, line, &size);
  const lockstep_module_t *module = lockstep_entry_module(entry);
  if (!start && (lockstep_module_is_ptx(module) || lockstep_module_is_tile(module)))
    return line_of_file(file, line);
  for (; size && strchr(" \t", *start); size--) start++;
  text_t text = {0};
  text_append(&text, start, size);
  return text.data;
}

static void keep_fault(void *user, const lockstep_fault_t *found) {
  listener_t *listener = user;
  const lockstep_party_t *first = &found->parties[0];
  fault_t fault = {.kind = lockstep_fault_name(found->kind),
                   .backend = lockstep_backend_name(listener->backend),
                   .line = first->line,
                   .count = found->count,
                   .message = string_copy(found->message),
                   .buffer = string_copy(found->buffer),
                   .index = string_copy(found->index),
                   .party_count = found->party_count,
                   .source = faults_source_line(listener->entry, first->file, first->line)};
  const lockstep_module_t *module = lockstep_entry_module(listener->entry);
  const char *file = lockstep_module_name(module);
  fault.ptx_line = found->ptx_lines[0];
  if (lockstep_module_is_ptx(module) && first->file && !same_string(first->file, file))
    fault.ptx_source = faults_source_line(listener->entry, file, fault.ptx_line);
  for (int i = 0; i < found->party_count; i++) {
    const lockstep_party_t *party = &found->parties[i];
    fault.parties[i] =
        (fault_party_t){party->line, string_copy(party->op),
                        .source = faults_source_line(listener->entry, party->file, party->line)};
    memcpy(fault.parties[i].block, party->block, sizeof party->block);
    memcpy(fault.parties[i].thread, party->thread, sizeof party->thread);
  }
  LIST_PUSH(&listener->faults, fault);
}

static void drop_text(void *user, const char *text, size_t size) {
  (void)user, (void)text, (void)size;
}

static void keep_printed(void *user, size_t site, int32_t line, const DLTensor *value) {
  const listener_t *listener = user;
  if (listener->printed) printed_add(listener->printed, site, line, value);
}

static void pass_note(void *user, const char *note) {
  const listener_t *listener = user;
  if (listener->hear_note) listener->hear_note(listener->hearer, note);
}

static void pass_profile(void *user, const lockstep_profile_t *profile) {
  const listener_t *listener = user;
  listener->hear_profile(listener->hearer, profile);
}

lockstep_call_t call_with_listener(listener_t *listener, bool quiet) {
  return (lockstep_call_t){.struct_size = sizeof(lockstep_call_t),
                           .visit_fault = keep_fault,
                           .print = quiet ? drop_text : NULL,
                           .user = listener,
                           .visit_printed = keep_printed,
                           .visit_note = pass_note,
                           .visit_profile = listener->hear_profile ? pass_profile : NULL,
                           .unverified = quiet};
}

void faults_note_error(listener_t *listener, const lockstep_error_t *error) {
  if (listener->faults.count) return;
  /* The message begins with the file's name, and then its line. */
  text_t mark = {0}, file = {0};
  text_printf(&mark, ":%d:", error->line);
  const char *end = strstr(error->message, mark.data);
  text_append(&file, error->message, end ? (size_t)(end - error->message) : 0);
  LIST_PUSH(&listener->faults,
            (fault_t){lockstep_fault_name(error->fault), lockstep_backend_name(listener->backend),
                      error->line, 1, string_copy(error->message),
                      .source = faults_source_line(listener->entry, file.data, error->line)});
  text_free(&mark);
  text_free(&file);
}

void faults_free(faults_t *faults) {
  LIST_EACH (fault, *faults) {
    free(fault->message);
    free(fault->buffer);
    free(fault->index);
    free(fault->source);
    free(fault->ptx_source);
    for (int i = 0; i < fault->party_count; i++) {
      free(fault->parties[i].op);
      free(fault->parties[i].source);
    }
  }
  LIST_FREE(faults);
}

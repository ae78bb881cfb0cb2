/* Faults as reports keep them, with the text of their lines. */
#ifndef LOCKSTEP_CALLS_FAULTS_H
#define LOCKSTEP_CALLS_FAULTS_H

#include "support/memory.h"

#include <lockstep/lockstep.h>

typedef struct {
  int line;
  char *op, *source; /* the line's text, or "" */
  int64_t block[3], thread[3];
} fault_party_t;

typedef struct {
  const char *kind, *backend;
  int line;
  int64_t count;
  char *message, *buffer, *index; /* the last two may be NULL */
  int party_count;
  fault_party_t parties[2];
  char *source;
  int ptx_line;     /* 0 unless the kernel ran as PTX */
  char *ptx_source; /* that line, if it is the user's and not the one above; may be NULL */
} fault_t;
typedef LIST(fault_t) faults_t;

/* Listens to calls. */
typedef struct {
  faults_t faults;
  const lockstep_entry_t *entry;
  const lockstep_backend_t *backend;
  struct printed *printed;                 /* takes what an observed program prints; may be NULL */
  lockstep_note_visitor_t hear_note;       /* of the GPU model; may be NULL */
  lockstep_profile_visitor_t hear_profile; /* likewise */
  void (*hear_new_call)(void *hearer);     /* on other inputs, in place of the last; may be NULL */
  void *hearer;
} listener_t;

/* A call that tells the listener of its faults. With `quiet`, kernels print nothing, and the call
 * is not verified. */
lockstep_call_t call_with_listener(listener_t *listener, bool quiet);
/* After a call that ended in LOCKSTEP_KERNEL_FAULT: adds its error, unless that was heard of. */
void faults_note_error(listener_t *listener, const lockstep_error_t *error);
void faults_free(faults_t *faults);
/* Without its indentation; "" if it is not known. The caller frees it. With a NULL `entry`, it is
 * read from the file. */
char *faults_source_line(const lockstep_entry_t *entry, const char *file, int line);

#endif

/* A backend that sees only the plugin header, and returns its first argument whatever the module
 * says. FLAW names what is wrong with it. */
#include <lockstep/plugin.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static bool has(const char *flaw) { return strcmp(FLAW, flaw) == 0; }

#ifdef FLAW_unresolved
extern int defined_nowhere;
#else
static int defined_nowhere;
#endif

static lockstep_status_t compile(const lockstep_source_t *source, const lockstep_device_t *device,
                                 void **out, lockstep_error_t *error) {
  (void)source, (void)device, (void)error;
  *out = &defined_nowhere;
  return LOCKSTEP_OK;
}

static lockstep_status_t run(void *compiled, const lockstep_invocation_t *invocation,
                             lockstep_error_t *error) {
  (void)compiled;
  if (has("crashes")) raise(SIGSEGV);
  if (has("no_result")) return LOCKSTEP_OK;
  DLTensor result = invocation->arguments[0];
  float wrong[4];
  if (has("wrong_answer")) {
    memcpy(wrong, result.data, sizeof wrong);
    wrong[3] *= 1 + 0x1p-23F;
    result.data = wrong;
  }
  return invocation->give_result(invocation, 0, &result, NULL, error);
}

static void destroy(void *compiled) { (void)compiled; }

static lockstep_status_t open_device(lockstep_context_t *context, lockstep_device_t *device,
                                     lockstep_error_t *error) {
  (void)context, (void)device;
  snprintf(error->message, sizeof error->message, "the card is not plugged in");
  return has("half_device") ? LOCKSTEP_OK : LOCKSTEP_UNAVAILABLE;
}

static const lockstep_host_t *services;

static lockstep_status_t own_pass(MlirOperation op, const char *options, lockstep_error_t *error) {
  (void)op, (void)options;
  snprintf(error->message, sizeof error->message, "the plugin's own pass ran");
  return LOCKSTEP_COMPILE_FAILED;
}

static void extend(MlirContext context) {
  (void)context;
  services->register_pass("own-pass", own_pass);
}

#ifdef FLAW_no_entry
#define lockstep_plugin_backend misspelled_entry
#endif

LOCKSTEP_API const lockstep_backend_table_t *lockstep_plugin_backend(const lockstep_host_t *host) {
  static struct {
    lockstep_backend_table_t known;
    void *later[8];
  } table;
  table.known = (lockstep_backend_table_t){.struct_size = sizeof table.known,
                                           .abi_major = host->abi_major,
                                           .name = FLAW,
                                           .compile = compile,
                                           .run = run,
                                           .destroy = destroy,
                                           .description = "a fixture"};
  services = host;
  if (has("sound")) table.known.extend = extend;
  if (has("tiny_table")) table.known.struct_size = 8;
  if (has("wrong_abi")) table.known.abi_major = 99;
  if (has("no_name")) table.known.name = NULL;
  if (has("no_run")) table.known.run = NULL;
  if (has("taken_name")) table.known.name = "ref";
  if (has("new_table")) table.known.struct_size = sizeof table;
  /* The old table ends before `open`, so that must not be called. */
  if (has("old_table")) table.known.struct_size = offsetof(lockstep_backend_table_t, description);
  if (has("old_table") || has("no_device") || has("half_device")) table.known.open = open_device;
  return has("no_table") ? NULL : &table.known;
}

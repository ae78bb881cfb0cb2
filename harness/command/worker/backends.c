/* `backends`: each one that is known, and whether it can be used here. */
#include "command/worker/worker.h"

static json_t *numerics_as_json(const lockstep_numerics_t *numerics) {
  return json_pack("{s:b, s:b, s:b, s:b, s:f}", "reorders_reductions",
                   numerics->reorders_reductions, "fuses_contractions",
                   numerics->fuses_contractions, "uses_tensor_cores", numerics->uses_tensor_cores,
                   "rescales_attention", numerics->rescales_attention, "math_ulps",
                   numerics->math_ulps);
}

lockstep_status_t list_backends(job_t *job, lockstep_error_t *error) {
  json_t *list = json_array();
  lockstep_backend_t *backend = NULL;
  for (size_t i = 0; (backend = lockstep_backend_at(job->context, i)); i++) {
    bool available = lockstep_backend_open(backend, NULL, error) == LOCKSTEP_OK;
    const char *name = lockstep_backend_name(backend);
    const char *description = lockstep_backend_description(backend);
    json_array_append_new(
        list, json_pack("{s:o, s:o, s:b, s:o, s:o}", "name", json_text(name), "description",
                        json_text(description), "available", available, "reason",
                        available ? json_null() : json_text(error->message), "numerics",
                        numerics_as_json(lockstep_backend_numerics(backend))));
    if (!job->options->json)
      printf("%-6s %-14s %s\n", name, available ? "available" : "not available",
             available ? description : error->message);
  }
  if (job->options->json)
    command_print_json(json_pack("{s:o}", "backends", list));
  else
    json_decref(list);
  return LOCKSTEP_OK;
}

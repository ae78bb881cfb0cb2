#include "builtin.h"

#include "interp/interp.h"
#include "ref/ref.h"
#include "sim/sim.h"

const backend_entry_point_t builtin_backends[] = {ref_backend, sim_backend, interp_backend, NULL};

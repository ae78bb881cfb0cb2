#ifndef LOCKSTEP_SIM_SIM_H
#define LOCKSTEP_SIM_SIM_H

#include <lockstep/plugin.h>

const lockstep_backend_table_t *sim_backend(const lockstep_host_t *host);

#endif

#ifndef LOCKSTEP_REF_REF_H
#define LOCKSTEP_REF_REF_H

#include <lockstep/plugin.h>

const lockstep_backend_table_t *ref_backend(const lockstep_host_t *host);

#endif

/* Decodes an entry and all that it calls, joins them, and tells the model what kind of kernel it
 * is. */
#include "frontends/ptx/compile/decoder.h"

/* ---- What the model has to know ---- */

typedef struct {
  bool has_acquiring_fence, observes_atomics;
} traits_t;

static bool *find_read_words(const ptx_unit_t *unit) {
  bool *is_read = NEW_ARRAY(bool, unit->word_count);
  LIST_EACH (draft, unit->drafts) {
    const ptx_instruction_t *in = &draft->instruction;
    const ptx_word_t *words = &unit->words.items[draft->first_word];
    for (int k = in->result_count; k < in->word_count; k++)
      if (!ptx_is_constant(words[k])) is_read[ptx_number_of(words[k])] = true;
  }
  return is_read;
}

static void describe_atomic(model_kernel_t *model, traits_t *traits, const ptx_unit_t *unit,
                            ptx_draft_t *draft, const bool *is_read) {
  ptx_instruction_t *in = &draft->instruction;
  model_site_t *site = &draft->site;
  bool is_observed = false;
  for (int k = 0; k < in->result_count; k++)
    is_observed |= is_read[ptx_number_of(unit->words.items[draft->first_word + (uint32_t)k])];
  site->ignores_result = !is_observed;
  in->is_in_loop |= !unit->function->is_entry; /* its caller may be */
  traits->observes_atomics |= is_observed;
  model->acquires |= is_observed && model_acquires(site->order);
  if (in->addresses[0].space == PTX_SHARED) return;
  model->has_narrow_atomics |= site->scope < MODEL_GPU;
  if (in->addresses[0].space == PTX_CLUSTER_SHARED) return;
  model->orders_blocks |= is_observed || site->role == MODEL_WRITES;
  model->polls |= is_observed && in->is_in_loop;
}

static void describe_unit(model_kernel_t *model, traits_t *traits, ptx_unit_t *unit) {
  bool *is_read = find_read_words(unit);
  LIST_EACH (draft, unit->drafts) {
    if (draft->site.bytes && draft->site.order != MODEL_WEAK)
      describe_atomic(model, traits, unit, draft, is_read);
    else
      traits->has_acquiring_fence |= model_acquires(draft->site.order);
  }
  free(is_read);
}

/* After a reduction Triton lets every lane store the sum. Each has fused another product into it,
 * so they differ in their last bits, and any will do. Triton is known by its shared array. */
static void describe_triton_stores(const ptx_module_t *module, ptx_unit_t *unit) {
  bool is_triton = false;
  LIST_EACH (variable, module->variables)
    is_triton |= same_string((*variable)->name, "global_smem");
  LIST_EACH (draft, unit->drafts)
    draft->site.stores_copies = is_triton && draft->site.role == MODEL_WRITES &&
                                draft->instruction.addresses[0].space == PTX_SHARED;
}

/* As ptxas gives them to a kernel that has setmaxnreg. 0 if it cannot tell, and drops those. */
static int count_registers(const ptx_function_t *function) {
  enum { BLOCK_REGISTERS = 65536, MOST_REGISTERS = 255, GRANULE = 8 };
  const ptx_entry_t *entry = &function->entry;
  const int64_t *block = entry->required_block[0] ? entry->required_block : entry->largest_block;
  int64_t threads = round_up(block[0] * block[1] * block[2], MODEL_LANES) * function->least_blocks;
  int64_t count = function->most_registers;
  if (!count && threads) count = BLOCK_REGISTERS / threads;
  return (int)(min_i64(count, MOST_REGISTERS) / GRANULE * GRANULE);
}

/* ---- Joining ---- */

/* The shadow's epochs have few bits for a site, so those that can be in one come first. */
static bool touches_memory(const ptx_draft_t *draft) {
  return draft->instruction.address_count || draft->instruction.control == PTX_WAITS;
}

static void place_sites(ptx_decoder_t *d) {
  ptx_kernel_t *kernel = d->kernel;
  size_t count = 0, placed = 0;
  LIST_EACH (unit, d->units) count += unit->drafts.count;
  kernel->sites = NEW_ARRAY(model_site_t, count);
  for (int round = 0; round < 2; round++) {
    kernel->model.site_count = placed;
    LIST_EACH (unit, d->units)
      LIST_EACH (draft, unit->drafts) {
        if (touches_memory(draft) == round) continue;
        draft->instruction.site = &kernel->sites[placed++];
        *draft->instruction.site = draft->site;
      }
  }
  kernel->model.sites = kernel->sites;
  kernel->model.counted_site_count = count;
}

static void append_unit(ptx_kernel_t *kernel, ptx_unit_t *unit) {
  ptx_routine_t *routine = &kernel->routines[unit->function->index];
  routine->start = (uint32_t)kernel->code.count;
  routine->first_slot = kernel->slot_count;
  kernel->slot_count += ptx_assign_slots(unit, kernel->slot_count);
  routine->end_slot = kernel->slot_count;
  kernel->stack_bytes += round_up(unit->function->frame_bytes + 1, PTX_FRAME_ALIGNMENT);

  LIST_EACH (draft, unit->drafts) {
    ptx_instruction_t in = draft->instruction;
    in.words = unit->words.items ? &unit->words.items[draft->first_word] : NULL;
    if (in.control == PTX_BRANCHES) in.target += routine->start;
    LIST_PUSH(&kernel->code, in);
  }
  LIST_PUSH(&kernel->word_blocks, unit->words.items);
  unit->words = (ptx_word_list_t){0};
}

static void make_constant_planes(ptx_decoder_t *d) {
  size_t bytes = (d->constants.count + 1) * PTX_PLANE_BYTES;
  uint32_t *planes = d->kernel->constants = aligned_alloc(PTX_PLANE_BYTES, bytes);
  for (size_t i = 0; i < d->constants.count * MODEL_LANES; i++)
    planes[i] = d->constants.items[i / MODEL_LANES];
}

static void compile(ptx_decoder_t *d) {
  ptx_kernel_t *kernel = d->kernel;
  ptx_link(d, kernel->function);
  for (size_t i = 0; i < d->units.count; i++) ptx_decode_unit(d, i);
  traits_t traits = {0};
  LIST_EACH (unit, d->units) {
    ptx_order_blocks(unit);
    ptx_relax_guesses(unit);
    ptx_find_origins(kernel, unit);
    ptx_find_spare_loads(d, unit);
    describe_unit(&kernel->model, &traits, unit);
    describe_triton_stores(kernel->module, unit);
  }
  place_sites(d);
  /* Callees come first, so that the lanes in a call catch up with the others. */
  for (size_t i = d->units.count; i-- > 0;) append_unit(kernel, &d->units.items[i]);
  make_constant_planes(d);

  model_kernel_t *model = &kernel->model;
  model->engine = &ptx_engine;
  model->find_resources = ptx_find_resources;
  model->acquires |= traits.has_acquiring_fence && traits.observes_atomics;
  model->registers = count_registers(kernel->function);
  model->shared_buffers = kernel->shared_buffers.items;
  model->shared_buffer_count = kernel->shared_buffers.count;
  model->dynamic_shared_offset =
      round_up(kernel->static_shared_bytes, max_i64(d->dynamic_alignment, 1));
}

/* ---- Kernels ---- */

static void free_decoder(ptx_decoder_t *d) {
  LIST_EACH (unit, d->units) {
    LIST_FREE(&unit->drafts);
    LIST_FREE(&unit->words);
  }
  LIST_FREE(&d->units);
  LIST_FREE(&d->constants);
  LIST_FREE(&d->first_numbers);
  LIST_FREE(&d->starts);
  LIST_FREE(&d->results);
  LIST_FREE(&d->operands);
  map_free(&d->constant_numbers);
  map_free(&d->opcodes);
  map_free(&d->shortcuts);
  text_free(&d->mnemonic);
  free(d);
}

static const ptx_function_t *find_entry(const ptx_module_t *module, const char *name) {
  LIST_EACH (function, module->functions)
    if ((*function)->is_entry && (*function)->has_body &&
        same_string((*function)->entry.name, name))
      return *function;
  return NULL;
}

lockstep_status_t ptx_kernel_create(ptx_module_t *module, const char *name,
                                    const ptx_options_t *options, ptx_kernel_t **out_kernel,
                                    lockstep_error_t *error) {
  *out_kernel = NULL;
  if (!find_entry(module, name))
    return FAIL(error, LOCKSTEP_NOT_FOUND, "%s has no kernel '%s'", module->name, name);
  ptx_decoder_t *const d = NEW(ptx_decoder_t);
  d->error = error;
  d->kernel = NEW(ptx_kernel_t);
  d->kernel->module = module;
  d->kernel->function = find_entry(module, name);
  d->kernel->routines = NEW_ARRAY(ptx_routine_t, module->functions.count);
  if (options) d->kernel->options = *options;
  if (!setjmp(d->escape)) compile(d);

  lockstep_status_t status = d->status;
  if (status == LOCKSTEP_OK)
    *out_kernel = d->kernel;
  else
    ptx_kernel_destroy(d->kernel);
  free_decoder(d);
  return status;
}

void ptx_kernel_destroy(ptx_kernel_t *kernel) {
  if (!kernel) return;
  LIST_EACH (words, kernel->word_blocks) free(*words);
  LIST_FREE(&kernel->word_blocks);
  LIST_FREE(&kernel->code);
  LIST_FREE(&kernel->shared_buffers);
  LIST_FREE(&kernel->roots);
  LIST_FREE(&kernel->origins);
  map_free(&kernel->shared_offsets);
  free(kernel->routines);
  free(kernel->constants);
  free(kernel->sites);
  free(kernel);
}

const ptx_entry_t *ptx_kernel_entry(const ptx_kernel_t *kernel) { return &kernel->function->entry; }

int64_t ptx_kernel_shared_bytes(const ptx_kernel_t *kernel) { return kernel->static_shared_bytes; }

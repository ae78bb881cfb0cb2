/* Calls, and the stack.
 *
 * Each function has slots of its own, so a call saves no registers unless its callee is running
 * already. Arguments and results are variables in the caller's frame, which are copied to and from
 * the callee's. */
#include "frontends/ptx/compile/decoder.h"

static const ptx_variable_t *variable_at(const ptx_call_t *call, uint32_t operand) {
  return call->caller->operands.items[operand].variable;
}

char *ptx_call_slot(const ptx_warp_t *w, const ptx_call_t *call, uint32_t lane, uint32_t operand) {
  const ptx_stack_t *stack = &w->stacks[lane];
  return stack->memory + stack->frame + variable_at(call, operand)->offset;
}

static bool match(const ptx_call_t *call, uint32_t first, uint32_t count,
                  const ptx_variable_list_t *declared) {
  bool matches = count == declared->count;
  for (uint32_t i = 0; matches && i < count; i++)
    matches = variable_at(call, first + i)->bytes == declared->items[i]->bytes;
  return matches;
}

static bool fits(const ptx_call_t *call, const ptx_function_t *callee) {
  return match(call, call->arguments, call->argument_count, &callee->parameters) &&
         match(call, call->results, call->result_count, &callee->results);
}

static void copy_in_stack(ptx_stack_t *stack, int64_t to, int64_t from, int64_t bytes) {
  memmove(stack->memory + to, stack->memory + from, (size_t)bytes);
  memmove(stack->written + to, stack->written + from, (size_t)bytes);
}

static void overflow(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lane) {
  ptx_stop(w, in, lane, LOCKSTEP_FAULT_OUT_OF_BOUNDS, "overflows its stack");
}

/* ---- Calling and returning ---- */

static size_t save_registers(ptx_warp_t *w, uint32_t lane, const ptx_function_t *callee) {
  ptx_stack_t *stack = &w->stacks[lane];
  bool is_running = false;
  LIST_EACH (activation, stack->calls) is_running |= activation->callee == callee;
  if (!is_running) return 0;
  const ptx_routine_t *routine = &w->kernel->routines[callee->index];
  for (uint32_t slot = routine->first_slot; slot < routine->end_slot; slot++)
    LIST_PUSH(&stack->saved, ptx_plane(w, slot * PTX_PLANE_BYTES)[lane]);
  return routine->end_slot - routine->first_slot;
}

static void restore_registers(ptx_warp_t *w, uint32_t lane, const ptx_activation_t *activation) {
  ptx_stack_t *stack = &w->stacks[lane];
  uint32_t first = w->kernel->routines[activation->callee->index].first_slot;
  for (size_t i = activation->saved; i-- > 0;) {
    ptx_word_t word = (first + (uint32_t)i) * PTX_PLANE_BYTES;
    ptx_plane(w, word)[lane] = stack->saved.items[--stack->saved.count];
    if (w->undefined_slots) ptx_set_undefined(w, word, 1U << lane, 0, (ptx_slot_t){0});
  }
}

static const ptx_function_t *find_callee(const ptx_warp_t *w, const ptx_instruction_t *in,
                                         uint32_t lane) {
  if (in->call.callee) return in->call.callee;
  const ptx_module_t *module = w->kernel->module;
  uint64_t index = ptx_wide_operand(w, in, 0, lane) - PTX_FUNCTION_WINDOW;
  if (index >= module->functions.count || !w->kernel->routines[index].is_linked) return NULL;
  const ptx_function_t *callee = module->functions.items[index];
  return !callee->is_entry && fits(&in->call, callee) ? callee : NULL;
}

static bool enter(ptx_warp_t *w, const ptx_instruction_t *in, uint32_t lane,
                  const ptx_function_t *callee) {
  ptx_stack_t *stack = &w->stacks[lane];
  ptx_activation_t activation = {
      .call = w->next[lane] - 1, .frame = stack->frame, .top = stack->top};
  int64_t frame = round_up(stack->top, PTX_FRAME_ALIGNMENT);
  if (!ptx_grow_stack(stack, (uint64_t)(frame + max_i64(callee->frame_bytes, 1)))) return false;
  activation.callee = callee;
  activation.saved = save_registers(w, lane, callee);
  LIST_PUSH(&stack->calls, activation);
  for (uint32_t i = 0; i < in->call.argument_count; i++)
    copy_in_stack(stack, frame + callee->parameters.items[i]->offset,
                  stack->frame + variable_at(&in->call, in->call.arguments + i)->offset,
                  callee->parameters.items[i]->bytes);
  stack->frame = (uint32_t)frame;
  w->next[lane] = w->kernel->routines[callee->index].start;
  return true;
}

static PTX_STEP(step_call) {
  FOR_EACH_LANE (lane, lanes) {
    const ptx_function_t *callee = find_callee(w, in, lane);
    if (!callee)
      ptx_stop(w, in, lane, LOCKSTEP_FAULT_OUT_OF_BOUNDS,
               "calls an address that is no function with these parameters");
    else if (!enter(w, in, lane, callee))
      overflow(w, in, lane);
  }
  /* Recursion can go on without a branch back. */
  if (--w->fuel > 0) return;
  ptx_refill(w);
  model_pulse(w->model, false);
}

static PTX_STEP(step_return) {
  FOR_EACH_LANE (lane, lanes) {
    ptx_stack_t *stack = &w->stacks[lane];
    const ptx_activation_t *activation = &stack->calls.items[--stack->calls.count];
    const ptx_call_t *call = &w->kernel->code.items[activation->call].call;
    for (uint32_t i = 0; i < call->result_count; i++)
      copy_in_stack(stack, activation->frame + variable_at(call, call->results + i)->offset,
                    stack->frame + activation->callee->results.items[i]->offset,
                    activation->callee->results.items[i]->bytes);
    restore_registers(w, lane, activation);
    stack->frame = activation->frame;
    stack->top = activation->top;
    w->next[lane] = activation->call + 1;
  }
}

static void decode_return(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  (void)opcode;
  ptx_take(d, "uni");
  d->in.step = d->function->is_entry ? ptx_step_exit : step_return;
  d->in.control = PTX_LEAVES;
}

/* Takes the next operand if it is a list. */
static void take_list(ptx_decoder_t *d, uint32_t *out_first, uint32_t *out_count) {
  const ptx_operand_t *list = ptx_peek_operand(d);
  if (!list || list->kind != PTX_LIST) return;
  ptx_next(d);
  for (uint32_t i = 0; i < list->count; i++) {
    const ptx_operand_t *part = ptx_part(d, list, i);
    if (part->kind != PTX_VARIABLE || part->variable->space != PTX_LOCAL ||
        part->variable->is_external || part->value)
      ptx_lacks(d, "an argument or result that is no .param variable");
  }
  *out_first = list->first;
  *out_count = list->count;
}

static void decode_indirect_call(ptx_decoder_t *d, const ptx_operand_t *address) {
  ptx_read(d, address, PTX_B64);
  ptx_next(d); /* its prototype, or what it may reach */
  d->kernel->needs_spare_stack = true;
  LIST_EACH (function, d->kernel->module->functions)
    if ((*function)->is_address_taken && (*function)->has_body && !(*function)->is_entry)
      ptx_link(d, *function);
}

static void decode_call(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  (void)opcode;
  ptx_call_t *call = &d->in.call;
  ptx_take(d, "uni");
  call->caller = d->function;
  take_list(d, &call->results, &call->result_count);
  const ptx_operand_t *target = ptx_next(d);
  take_list(d, &call->arguments, &call->argument_count);
  d->in.step = step_call;
  d->in.control = PTX_WAITS;
  if (target->kind != PTX_FUNCTION) {
    decode_indirect_call(d, target);
    return;
  }
  const ptx_function_t *callee = target->function;
  if (callee->alias_of) callee = callee->alias_of;
  call->callee = callee;
  if (callee->is_entry || !fits(call, callee))
    ptx_invalid(d, "does not fit the parameters of '%s'", target->name);
  if (callee->has_body)
    ptx_link(d, callee);
  else if (!ptx_decode_library_call(d, callee))
    ptx_lacks(d, target->name);
  d->kernel->needs_spare_stack |= callee->has_body && !d->function->is_entry;
}

/* ---- Allocating in the stack ---- */

/* `number` is the alignment. */
static PTX_STEP(step_allocate) {
  FOR_EACH_LANE (lane, lanes) {
    ptx_stack_t *stack = &w->stacks[lane];
    uint64_t start = (uint64_t)round_up(stack->top, in->number);
    uint64_t bytes = ptx_wide_operand(w, in, 0, lane);
    if (bytes > UINT32_MAX || !ptx_grow_stack(stack, start + bytes)) overflow(w, in, lane);
    ptx_result(w, in, 0)[lane] = (uint32_t)start;
    ptx_result(w, in, 1)[lane] = 0;
  }
}

static PTX_STEP(step_save_stack) {
  FOR_EACH_LANE (lane, lanes) ptx_result(w, in, 0)[lane] = w->stacks[lane].top;
  ptx_fill_plane(ptx_result(w, in, 1), 0, lanes);
}

/* `number` is the size of the function's frame, which must stay. */
static PTX_STEP(step_restore_stack) {
  FOR_EACH_LANE (lane, lanes) {
    ptx_stack_t *stack = &w->stacks[lane];
    uint64_t top = ptx_wide_operand(w, in, 0, lane);
    if (top < stack->frame + (uint64_t)in->number || !ptx_grow_stack(stack, top))
      overflow(w, in, lane);
  }
}

static void decode_stack(ptx_decoder_t *d, const ptx_opcode_t *opcode) {
  enum { DEFAULT_ALIGNMENT = 8, MOST_ALIGNMENT = 1 << 23 };
  ptx_take_type(d, "u64");
  d->kernel->needs_spare_stack = true;
  if (same_string(opcode->name, "stackrestore")) {
    d->in.step = step_restore_stack;
    d->in.number = max_i64(d->function->frame_bytes, !d->function->is_entry);
    ptx_read_next(d, PTX_U64);
    return;
  }
  ptx_write_next(d, PTX_U64);
  d->in.step = step_save_stack;
  if (same_string(opcode->name, "stacksave")) return;
  d->in.step = step_allocate;
  ptx_read_next(d, PTX_U64);
  d->in.number = ptx_peek_operand(d) ? ptx_next_constant(d, 1, MOST_ALIGNMENT) : DEFAULT_ALIGNMENT;
}

const ptx_opcode_t ptx_call_opcodes[] = {
    {.name = "call", .decode = decode_call},          {.name = "ret", .decode = decode_return},
    {.name = "alloca", .decode = decode_stack},       {.name = "stacksave", .decode = decode_stack},
    {.name = "stackrestore", .decode = decode_stack}, {0},
};

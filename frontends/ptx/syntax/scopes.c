/* Names. Each pair of braces is a scope, with its own registers, variables and labels. A label may
 * be used before it is defined, so an unknown name waits for the end of each scope around it. */
#include "frontends/ptx/syntax/parser.h"

/* The table's keys are hashes (FNV-1a). On a collision, the next number is tried. */
const char *ptx_intern(ptx_module_t *module, const char *string, size_t length) {
  uint64_t hash = UINT64_C(14695981039346656037);
  for (size_t i = 0; i < length; i++) hash = (hash ^ (uint8_t)string[i]) * UINT64_C(1099511628211);
  for (hash |= 1;; hash += 2) {
    const char *known = map_get(&module->strings, (void *)hash);
    if (known && strlen(known) == length && !memcmp(known, string, length)) return known;
    if (known) continue;
    char *copy = memcpy(NEW_ARRAY(char, length + 1), string, length);
    map_put(&module->strings, (void *)hash, copy);
    return copy;
  }
}

ptx_binding_t *ptx_bind(ptx_parser_t *p, const char *name, ptx_operand_t meaning) {
  meaning.name = name;
  size_t shadowed = (uintptr_t)map_get(&p->innermost, name);
  LIST_PUSH(&p->bindings, (ptx_binding_t){.name = name, .meaning = meaning, .shadowed = shadowed});
  map_put(&p->innermost, name, (void *)p->bindings.count);
  return &p->bindings.items[p->bindings.count - 1];
}

/* The innermost binding of the name: a plain one, or with a number, a range that includes that. */
static ptx_binding_t *find(const ptx_parser_t *p, const char *name, const uint64_t *number) {
  for (size_t next = (uintptr_t)map_get(&p->innermost, name); next;) {
    ptx_binding_t *binding = &p->bindings.items[next - 1];
    if (number ? *number < binding->register_count : !binding->register_count) return binding;
    next = binding->shadowed;
  }
  return NULL;
}

ptx_binding_t *ptx_find_binding(const ptx_parser_t *p, const char *name) {
  return find(p, name, NULL);
}

bool ptx_look_up(ptx_parser_t *p, const char *name, ptx_operand_t *out_meaning) {
  const ptx_binding_t *plain = find(p, name, NULL);
  size_t length = strlen(name), stem = length;
  while (stem && name[stem - 1] >= '0' && name[stem - 1] <= '9') stem--;
  uint64_t number = strtoull(name + stem, NULL, 10);
  ptx_binding_t *range = stem < length ? find(p, ptx_intern(p->module, name, stem), &number) : NULL;
  if (!range || (plain && plain > range)) {
    if (plain) *out_meaning = plain->meaning;
    return plain;
  }
  const void *key = (void *)(number + 1);
  if (!map_get(&range->numbers, key)) {
    LIST_PUSH(&p->function->registers, range->type);
    map_put(&range->numbers, key, (void *)p->function->registers.count);
  }
  *out_meaning = (ptx_operand_t){
      .kind = PTX_REGISTER, .value = (uintptr_t)map_get(&range->numbers, key) - 1, .name = name};
  return true;
}

ptx_scope_t ptx_open_scope(ptx_parser_t *p) {
  ptx_scope_t scope = {.outer_start = p->scope_start, .first_unresolved = p->unresolved.count};
  p->scope_start = p->bindings.count;
  return scope;
}

void ptx_close_scope(ptx_parser_t *p, ptx_scope_t scope) {
  size_t kept = scope.first_unresolved;
  for (size_t i = kept; i < p->unresolved.count; i++) {
    ptx_operand_t *operand = &p->function->operands.items[p->unresolved.items[i]];
    const ptx_binding_t *label = find(p, operand->name, NULL);
    if (label && label >= &p->bindings.items[p->scope_start] && label->meaning.kind == PTX_LABEL)
      *operand = label->meaning;
    else
      p->unresolved.items[kept++] = p->unresolved.items[i];
  }
  p->unresolved.count = kept;

  while (p->bindings.count > p->scope_start) {
    ptx_binding_t *binding = &p->bindings.items[--p->bindings.count];
    map_put(&p->innermost, binding->name, (void *)binding->shadowed);
    map_free(&binding->numbers);
  }
  p->scope_start = scope.outer_start;
}

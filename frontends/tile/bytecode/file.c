/* The header and the sections. Kernels are read last, since they refer to all the others. */
#include "frontends/tile/bytecode/reader.h"

static const char magic[] = "\x7FTileIR";

enum { END, STRINGS, FUNCTIONS, DEBUG, CONSTANTS, TYPES, GLOBALS, KNOWN_SECTIONS };
enum { IS_ALIGNED = 0x80 };

bool tile_is_bytecode(const void *data, size_t size) {
  return size >= sizeof magic && !memcmp(data, magic, sizeof magic);
}

static void read_header(cursor_t *c) {
  if (!tile_is_bytecode(c->at, (size_t)(c->end - c->at)))
    tile_reject(c, "this is not Tile IR bytecode, which begins with 0x7F and 'TileIR'");
  tile_take_bytes(c, sizeof magic);
  cursor_t version = tile_take_bytes(c, 4); /* the last two bytes mark previews */
  int major = version.at[0], minor = version.at[1];
  if (major != MAJOR_VERSION || minor < FIRST_MINOR || minor > LAST_MINOR)
    tile_refuse(&version,
                "this is Tile IR bytecode %d.%d, and Lockstep reads %d.%d to %d.%d; export it with "
                "bytecode_version=\"%d.%d\"",
                major, minor, MAJOR_VERSION, FIRST_MINOR, MAJOR_VERSION, LAST_MINOR, MAJOR_VERSION,
                LAST_MINOR);
  c->reader->minor = minor;
}

static void find_sections(cursor_t *c, cursor_t sections[KNOWN_SECTIONS]) {
  for (uint64_t header; (header = tile_read_fixed(c, 1)) != END;) {
    uint64_t size = tile_read_varint(c), id = header % IS_ALIGNED;
    if (header & IS_ALIGNED) tile_skip_padding(c, c->reader->start, tile_read_varint(c));
    cursor_t section = tile_take_bytes(c, size);
    if (id >= KNOWN_SECTIONS) continue; /* such as the producer's name */
    if (sections[id].at) tile_reject(&section, "section %d comes twice", (int)id);
    sections[id] = section;
  }
}

static table_t read_table_section(cursor_t section, int offset_bytes, const char *what) {
  if (!section.at) return (table_t){.what = what};
  return tile_read_table(&section, section.at, offset_bytes, what);
}

static void read_global(cursor_t *c) {
  tile_global_t global = {.name = tile_read_string(c)};
  global.type = tile_read_type(c);
  global.value = tile_read_constant(c, global.type);
  tile_read_varint(c); /* its alignment */
  if (c->reader->minor >= 3) {
    tile_read_varint(c); /* its visibility */
    tile_read_varint(c); /* whether it is constant */
  }
  LIST_PUSH(&c->reader->program->globals, global);
}

static void read_function(cursor_t *c) {
  enum { IS_ENTRY = 2, HAS_HINTS = 4 };
  reader_t *reader = c->reader;
  tile_kernel_t kernel = {.name = tile_read_string(c)};
  const tile_type_t *signature = tile_read_type(c);
  uint64_t flags = tile_read_fixed(c, 1);
  if (!(flags & IS_ENTRY))
    tile_refuse(c, "'%s' is a function that kernels call, which is a preview feature", kernel.name);
  if (signature->kind != TYPE_FUNCTION || !*kernel.name)
    tile_reject(c, "a kernel needs a name and a function's type");
  tile_begin_places(c, tile_read_varint(c));
  kernel.place = tile_next_place(reader, (place_t){reader->file, 1, 1});
  if (flags & HAS_HINTS || reader->minor >= 5) tile_skip_attribute(c);
  if (reader->minor >= 5) tile_skip_attribute(c); /* those of its parameters */
  cursor_t body = tile_take_bytes(c, tile_read_varint(c));
  LIST_PUSH(&reader->program->kernels, kernel);
  reader->kernel = &reader->program->kernels.items[reader->program->kernels.count - 1];
  tile_read_body(&body, signature);
}

static void read_each(cursor_t section, void (*read_one)(cursor_t *)) {
  for (size_t count = section.at ? tile_read_count(&section) : 0; count; count--)
    read_one(&section);
}

static void read_file(cursor_t *c) {
  reader_t *reader = c->reader;
  cursor_t sections[KNOWN_SECTIONS] = {0};
  read_header(c);
  find_sections(c, sections);
  reader->strings = read_table_section(sections[STRINGS], sizeof(uint32_t), "string");
  reader->types = read_table_section(sections[TYPES], sizeof(uint32_t), "type");
  reader->constants = read_table_section(sections[CONSTANTS], sizeof(uint64_t), "constant");
  reader->read_strings = READER_NEW(reader, const char *, reader->strings.count);
  reader->read_types = READER_NEW(reader, const tile_type_t *, reader->types.count);
  if (sections[DEBUG].at) tile_read_debug_section(&sections[DEBUG]);
  read_each(sections[GLOBALS], read_global);
  read_each(sections[FUNCTIONS], read_function);
}

static lockstep_status_t read_or_escape(reader_t *reader, size_t size) {
  if (!setjmp(reader->escape)) read_file(&(cursor_t){reader, reader->start, reader->start + size});
  return reader->status;
}

lockstep_status_t tile_program_read(const void *data, size_t size, const char *file,
                                    int most_nesting, tile_program_t **out,
                                    lockstep_error_t *error) {
  reader_t reader = {.program = NEW(tile_program_t),
                     .file = string_copy(file),
                     .start = size ? data : magic,
                     .most_nesting = most_nesting,
                     .error = error};
  LIST_PUSH(&reader.program->allocations, (void *)reader.file);
  lockstep_status_t status = read_or_escape(&reader, size);
  LIST_FREE(&reader.values);
  if (status != LOCKSTEP_OK) tile_program_destroy(reader.program);
  *out = status == LOCKSTEP_OK ? reader.program : NULL;
  return status;
}

void tile_program_destroy(tile_program_t *program) {
  if (!program) return;
  LIST_EACH (allocation, program->allocations) free(*allocation);
  LIST_FREE(&program->allocations);
  LIST_FREE(&program->kernels);
  LIST_FREE(&program->globals);
  free(program);
}

const tile_global_t *tile_find_global(const tile_program_t *program, const char *name) {
  LIST_EACH (global, program->globals)
    if (same_string(global->name, name)) return global;
  return NULL;
}

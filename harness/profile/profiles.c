#include "profile/profiles.h"

/* ---- JSON ---- */

/* Most rows have few counts that are not 0, so they leave the others out. */
static json_t *json_counts(const int64_t *counts, bool with_zeros) {
  json_t *object = json_object();
  for (lockstep_counter_t counter = 0; lockstep_counter_name(counter); counter++)
    if (counts[counter] || with_zeros)
      json_object_set_new(object, lockstep_counter_name(counter), json_integer(counts[counter]));
  return object;
}

static json_t *json_line(const lockstep_profile_row_t *row, const lockstep_entry_t *entry) {
  char *source = faults_source_line(entry, row->file, row->line);
  json_t *line = json_pack("{s:o, s:i, s:o, s:o}", "file", json_text(row->file), "line", row->line,
                           "source", json_text(source), "counts", json_counts(row->counts, false));
  free(source);
  return line;
}

static json_t *json_instruction(const lockstep_profile_row_t *row) {
  return json_pack("{s:o, s:i, s:i, s:o, s:o}", "file", json_text(row->file), "line", row->line,
                   "ptx_line", row->ptx_line, "instruction", json_text(row->instruction), "counts",
                   json_counts(row->counts, false));
}

static json_t *json_if_known(int32_t value) {
  return value < 0 ? json_null() : json_integer(value);
}

static json_t *json_occupancy(const lockstep_occupancy_t *occupancy) {
  return json_pack("{s:i, s:i, s:s, s:o, s:o}", "blocks", occupancy->blocks, "warps",
                   occupancy->warps, "limit", occupancy->limit, "registers",
                   json_if_known(occupancy->registers), "spill_bytes",
                   json_if_known(occupancy->spill_bytes));
}

json_t *profile_as_json(const lockstep_profile_t *profile, const lockstep_entry_t *entry) {
  json_t *counts = json_counts(profile->counts, true);
  json_object_update_new(
      counts, json_pack("{s:I, s:I, s:I, s:I}", "block_load_sectors",
                        (json_int_t)profile->block_load_sectors, "block_store_sectors",
                        (json_int_t)profile->block_store_sectors, "distinct_load_sectors",
                        (json_int_t)profile->distinct_load_sectors, "distinct_store_sectors",
                        (json_int_t)profile->distinct_store_sectors));
  json_t *lines = json_array();
  json_t *instructions = json_array();
  for (size_t i = 0; i < profile->line_count; i++)
    json_array_append_new(lines, json_line(profile->lines[i], entry));
  for (size_t i = 0; i < profile->instruction_count; i++)
    json_array_append_new(instructions, json_instruction(profile->instructions[i]));

  const lockstep_launch_t *launch = profile->launch;
  json_int_t shared_bytes = launch->static_shared_bytes + launch->dynamic_shared_bytes;
  return json_pack("{s:o, s:o, s:i, s:o, s:o, s:o, s:I, s:o, s:o, s:o, s:o}", "kernel",
                   json_text(launch->kernel), "strategy", json_text(launch->strategy), "line",
                   launch->line, "grid", json_integers(launch->grid, 3), "block",
                   json_integers(launch->block, 3), "cluster", json_integers(launch->cluster, 3),
                   "shared_bytes", shared_bytes, "occupancy", json_occupancy(profile->occupancy),
                   "counts", counts, "lines", lines, "instructions", instructions);
}

/* ---- Text ---- */

static long long integer_at(const json_t *object, const char *key) {
  return json_integer_value(json_object_get(object, key));
}

/* Of a launch, a line or an instruction. */
static long long count_of(const json_t *row, const char *counter) {
  return integer_at(json_object_get(row, "counts"), counter);
}

static long long sectors_of(const json_t *row) {
  return count_of(row, "global_load_sectors") + count_of(row, "global_store_sectors");
}

static long long least_sectors_of(const json_t *row) {
  return count_of(row, "global_load_least_sectors") + count_of(row, "global_store_least_sectors");
}

static long long conflicts_of(const json_t *row) {
  return count_of(row, "shared_load_conflicts") + count_of(row, "shared_store_conflicts");
}

static long long waste_of(const json_t *row) {
  return sectors_of(row) - least_sectors_of(row) + conflicts_of(row);
}

static void append_sizes(text_t *text, const json_t *launch, const char *key) {
  const json_t *sizes = json_object_get(launch, key);
  size_t used = json_array_size(sizes);
  while (used > 1 && json_integer_value(json_array_get(sizes, used - 1)) <= 1) used--;
  text_printf(text, ", %s ", key);
  for (size_t d = 0; d < used; d++)
    text_printf(text, "%s%lld", d ? "x" : "", json_integer_value(json_array_get(sizes, d)));
}

static void append_heading(text_t *text, const json_t *launch) {
  text_printf(text, "%s (%s, line %lld)", json_text_at(launch, "kernel"),
              json_text_at(launch, "strategy"), integer_at(launch, "line"));
  append_sizes(text, launch, "grid");
  append_sizes(text, launch, "block");
  text_printf(text, ", %lld shared bytes\n", integer_at(launch, "shared_bytes"));

  const json_t *occupancy = json_object_get(launch, "occupancy");
  long long blocks = integer_at(occupancy, "blocks");
  text_printf(text, "  occupancy      %lld of 64 warps (%lld block%s), limited by %s; ",
              integer_at(occupancy, "warps"), blocks, blocks == 1 ? "" : "s",
              json_text_at(occupancy, "limit"));
  if (json_is_null(json_object_get(occupancy, "registers")))
    text_printf(text, "registers are left out, since no ptxas assembled it\n");
  else
    text_printf(text, "%lld registers, %lld bytes spilled\n", integer_at(occupancy, "registers"),
                integer_at(occupancy, "spill_bytes"));
}

/* The counter whose name is the pattern, with "load" or "store" in it. */
static long long count_in(const json_t *launch, const char *before, const char *direction,
                          const char *after) {
  text_t name = {0};
  text_printf(&name, "%s_%s_%s", before, direction, after);
  long long count = count_of(launch, name.data);
  text_free(&name);
  return count;
}

static void append_global(text_t *text, const json_t *launch, const char *direction) {
  long long sectors = count_in(launch, "global", direction, "sectors");
  long long distinct = count_in(launch, "distinct", direction, "sectors");
  if (!sectors) return;
  text_printf(text, "  global %ss%*s%lld sectors, %.2f times the %lld distinct ones; ", direction,
              (int)(strlen("store  ") - strlen(direction)), "", sectors,
              (double)sectors / (double)distinct, distinct);
  text_printf(text, "%lld if coalesced, %lld if cached by block\n",
              count_in(launch, "global", direction, "least_sectors"),
              count_in(launch, "block", direction, "sectors"));
}

static void append_shared(text_t *text, const json_t *launch, const char *direction) {
  long long requests = count_in(launch, "shared", direction, "requests");
  if (!requests) return;
  text_printf(text, "  shared %ss%*s%lld bank conflicts in %lld wavefronts, of %lld requests\n",
              direction, (int)(strlen("store  ") - strlen(direction)), "",
              count_in(launch, "shared", direction, "conflicts"),
              count_in(launch, "shared", direction, "wavefronts"), requests);
}

static void append_instructions(text_t *text, const json_t *launch) {
  static const char unit_prefix[] = "unit_";
  long long all = count_of(launch, "instructions");
  text_printf(text, "  instructions   %lld", all);
  const char *separator = ": ";
  for (lockstep_counter_t counter = 0; lockstep_counter_name(counter); counter++) {
    const char *name = lockstep_counter_name(counter);
    if (!starts_with(name, unit_prefix) || !count_of(launch, name)) continue;
    text_printf(text, "%s%s %lld", separator, name + strlen(unit_prefix), count_of(launch, name));
    separator = ", ";
  }
  text_printf(text, "\n  divergence     %lld of %lld branches; %.1f of 32 lanes take part\n",
              count_of(launch, "divergent_branches"), count_of(launch, "branches"),
              (double)count_of(launch, "thread_instructions") / (double)max_i64(all, 1));
  text_printf(text, "  barriers       %lld arrivals of a warp\n", count_of(launch, "barriers"));
}

static void append_columns(text_t *text, long long line, const json_t *row) {
  const long long columns[] = {count_of(row, "instructions"), sectors_of(row),
                               least_sectors_of(row),         conflicts_of(row),
                               count_of(row, "barriers"),     count_of(row, "divergent_branches")};
  text_printf(text, "  %8lld", line);
  for (size_t i = 0; i < COUNT_OF(columns); i++) {
    if (columns[i])
      text_printf(text, " %12lld", columns[i]);
    else
      text_printf(text, " %12s", "-");
  }
}

static void append_titles(text_t *text, const char *first) {
  text_printf(text, "  %8s %12s %12s %12s %12s %12s %12s\n", first, "instructions", "sectors",
              "if coalesced", "conflicts", "barriers", "divergent");
}

static void append_lines(text_t *text, const json_t *lines) {
  enum { SOURCE_WIDTH = 60 };
  const char *file = NULL;
  append_titles(text, "line");
  for (size_t i = 0; i < json_array_size(lines); i++) {
    const json_t *line = json_array_get(lines, i);
    if (!file || !same_string(file, json_text_at(line, "file")))
      text_printf(text, "  %s\n", json_text_at(line, "file"));
    file = json_text_at(line, "file");
    append_columns(text, integer_at(line, "line"), line);
    const char *source = json_text_at(line, "source");
    int width = (int)strnlen(source, SOURCE_WIDTH);
    while ((source[width] & 0xC0) == 0x80) width++; /* to the end of a UTF-8 character */
    text_printf(text, "  %.*s%s\n", width, source, source[width] ? "..." : "");
  }
}

/* A generated kernel has few lines, so this says where in them the waste is. */
static void append_wasteful(text_t *text, const json_t *instructions) {
  enum { MOST_SHOWN = 8 };
  json_t *left = json_copy((json_t *)instructions);
  for (int shown = 0; shown < MOST_SHOWN; shown++) {
    size_t worst = 0;
    for (size_t i = 1; i < json_array_size(left); i++)
      if (waste_of(json_array_get(left, i)) > waste_of(json_array_get(left, worst))) worst = i;
    const json_t *row = json_array_get(left, worst);
    if (!waste_of(row)) break;
    if (!shown) {
      text_printf(text, "  the instructions that waste most:\n");
      append_titles(text, "PTX line");
    }
    append_columns(text, integer_at(row, "ptx_line"), row);
    text_printf(text, "  %s, of line %lld\n", json_text_at(row, "instruction"),
                integer_at(row, "line"));
    json_array_remove(left, worst);
  }
  json_decref(left);
}

void profile_append_text(text_t *text, const json_t *launch) {
  append_heading(text, launch);
  append_global(text, launch, "load");
  append_global(text, launch, "store");
  append_shared(text, launch, "load");
  append_shared(text, launch, "store");
  append_instructions(text, launch);
  append_lines(text, json_object_get(launch, "lines"));
  append_wasteful(text, json_object_get(launch, "instructions"));
}

#include "command/command.h"

#include <errno.h>
#include <math.h>

#define GEOMETRY "grid block cluster shared-bytes"
#define FOR_A_FILE                                                                                 \
  "backend entry input shape assume seed opt-level fuse-fma allow-tf32 timeout json " GEOMETRY

static const subcommand_t subcommands[] = {
    {"check", "compare a backend with the CPU reference", "against " FOR_A_FILE,
     "  lockstep check softmax.mlir\n"
     "  lockstep check matmul.mlir --shape MxK --shape KxN --assume 'K % 8 == 0'\n"
     "  lockstep check kernel.mlir --against spec.mlir --input x.npy --json\n"
     "  lockstep check softmax.mlir --backend ref    # tuned CPU code against level 0\n",
     "sim"},
    {"run", "run once; print the results, or save them", "out " FOR_A_FILE,
     "  lockstep run add.mlir --input a.npy --input b.npy --out results\n"
     "  lockstep run scale.mlir --input x.npy --input 0.5\n"
     "  lockstep run softmax.mlir --shape 2x5 --backend sim\n",
     "ref"},
    {"plan", "show the kernels and launches for these shapes; runs nothing", "emit " FOR_A_FILE,
     "  lockstep plan softmax.mlir --shape 8192x8192\n"
     "  lockstep plan softmax.mlir --emit ptx > softmax.ptx\n",
     "sim"},
    {"bench", "time it", FOR_A_FILE,
     "  lockstep bench matmul.mlir --shape 1024x1024 --shape 1024x1024\n"
     "  LOCKSTEP_THREADS=1 lockstep bench softmax.mlir --backend ref --json\n",
     "ref"},
    {"backends", "list what is available, and why the rest is not", "timeout json",
     "  lockstep backends\n"
     "  LOCKSTEP_PLUGIN_PATH=my/plugins lockstep backends --json\n",
     NULL},
};

static const struct {
  const char *name, *value, *meaning;
} known_options[] = {
    {"against", "SPEC", "the reference runs SPEC, a module with the same signature"},
    {"out", "DIR", "save outK.npy for result K, and argK.npy for memref argument K"},
    {"emit", "ir|ptx", "print the lowered module, or the kernels' PTX"},
    {"backend", "NAME", "default: cuda where it can be used"},
    {"entry", "NAME", "default: the only public function that nothing calls, else main"},
    {"input", "X.npy", "one for each argument, in order; _ skips one; a scalar may be a literal"},
    {"shape", "6x128",
     "one for each shaped argument; _ skips one; a name, as in MxK, is a size to pick"},
    {"assume", "TEST", "a condition on named sizes, such as 'K % 8 == 0'"},
    {"grid", "XxYxZ",
     "with --block: launch a gpu.func that has no host code; 4x2 and 4,2 are the same"},
    {"block", "XxYxZ", "the threads of each block"},
    {"cluster", "XxYxZ", "the blocks of each cluster"},
    {"shared-bytes", "N", "dynamic shared memory"},
    {"seed", "N", "for the inputs that are generated; default 0"},
    {"opt-level", "0..3", "default 3"},
    {"fuse-fma", NULL, "round a multiply and the add that takes it once"},
    {"allow-tf32", NULL,
     "let f32 contractions use the tensor cores, which keep 11 bits of an operand"},
    {"timeout", "SECONDS", "for each compilation and each run; default 60, and 0 is none"},
    {"json", NULL, "print one JSON object, and nothing else"},
};

static void print_overview(FILE *stream) {
  fprintf(stream, "Does this MLIR kernel compute on the GPU what it computes on the CPU?\n\nusage: "
                  "lockstep COMMAND [FILE] [OPTIONS]\n\n");
  for (size_t i = 0; i < COUNT_OF(subcommands); i++)
    fprintf(stream, "  %-10s%s\n", subcommands[i].name, subcommands[i].summary);
  fprintf(stream, "\nexamples:\n"
                  "  lockstep check softmax.mlir\n"
                  "  lockstep run add.mlir --input a.npy --input b.npy --out results\n"
                  "  lockstep plan matmul.mlir --shape 4096x4096 --shape 4096x4096\n\n"
                  "exit status: 0 agree or done, 1 disagree or fault, 2 bad input, 3 backend not "
                  "available, 4 inconclusive\n"
                  "`lockstep COMMAND --help` lists a command's options.\n");
}

static void print_help(const subcommand_t *subcommand) {
  printf("usage: lockstep %s%s [OPTIONS]\n\n%s\n\noptions:\n", subcommand->name,
         subcommand->fallback ? " FILE" : "", subcommand->summary);
  for (size_t i = 0; i < COUNT_OF(known_options); i++) {
    if (!is_one_of(known_options[i].name, subcommand->options)) continue;
    int width = printf("  --%s %s", known_options[i].name,
                       known_options[i].value ? known_options[i].value : "");
    printf("%*s%s\n", 22 - width, "", known_options[i].meaning);
  }
  printf("\nexamples:\n%s", subcommand->examples);
}

static bool parse_count(const char *text, uint64_t most, uint64_t *out) {
  char *end = NULL;
  errno = 0;
  *out = strtoull(text, &end, 10);
  return *text >= '0' && *text <= '9' && !*end && !errno && *out <= most;
}

static bool parse_triple(const char *text, int64_t *sizes) {
  for (int d = 0; d < 3; d++) {
    char *end = NULL;
    sizes[d] = *text >= '0' && *text <= '9' ? strtoll(text, &end, 10) : 0;
    if (sizes[d] < 1 || (*end && !strchr("x,", *end))) return false;
    if (!*end) return true;
    text = end + 1;
  }
  return false;
}

static bool set_geometry(lockstep_geometry_t *geometry, const char *name, const char *value) {
  geometry->struct_size = sizeof *geometry;
  if (same_string(name, "shared-bytes"))
    return parse_count(value, INT32_MAX, (uint64_t *)&geometry->shared_bytes);
  return parse_triple(value, name[0] == 'g'   ? geometry->grid
                             : name[0] == 'b' ? geometry->block
                                              : geometry->cluster);
}

/* False if the value is not one that the option takes. */
static bool set_option(options_t *options, const char *name, const char *value) {
  const struct {
    const char *name, **field;
  } strings[] = {{"against", &options->against},
                 {"out", &options->out},
                 {"emit", &options->emit},
                 {"backend", &options->backend},
                 {"entry", &options->entry}};
  for (size_t i = 0; i < COUNT_OF(strings); i++)
    if (same_string(name, strings[i].name)) return *(*strings[i].field = value);
  if (is_one_of(name, GEOMETRY)) return set_geometry(&options->geometry, name, value);
  if (same_string(name, "input")) LIST_PUSH(&options->inputs, value);
  if (same_string(name, "shape")) LIST_PUSH(&options->wishes.shapes, value);
  if (same_string(name, "assume")) LIST_PUSH(&options->wishes.assumptions, value);
  if (same_string(name, "fuse-fma")) options->compile.fuse_fma = true;
  if (same_string(name, "allow-tf32")) options->compile.allow_tf32 = true;
  if (same_string(name, "seed")) return parse_count(value, UINT64_MAX, &options->wishes.seed);
  if (same_string(name, "opt-level")) {
    uint64_t level = 0;
    bool valid = parse_count(value, 3, &level);
    options->compile.opt_level = (int32_t)level;
    return valid;
  }
  if (!same_string(name, "timeout")) return true;
  char *end = NULL;
  options->timeout = strtod(value, &end);
  return *value && !*end && options->timeout >= 0 && isfinite(options->timeout);
}

/* Reads the option at words[*at], and moves past its value. */
static lockstep_status_t read_option(options_t *options, char **words, int *at,
                                     lockstep_error_t *error) {
  const char *word = words[*at], *name = word + strspn(word, "-");
  size_t length = strcspn(name, "="), i = 0;
  while (i < COUNT_OF(known_options) &&
         !(strlen(known_options[i].name) == length && starts_with(name, known_options[i].name)))
    i++;
  if (i == COUNT_OF(known_options) ||
      !is_one_of(known_options[i].name, options->subcommand->options))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "'%s' takes no option %.*s",
                options->subcommand->name, (int)(name + length - word), word);
  const char *value = name[length] ? name + length + 1 : known_options[i].value ? words[++*at] : "";
  if (!value)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "%s needs a value: %s", word,
                known_options[i].value);
  if ((!known_options[i].value && name[length]) ||
      !set_option(options, known_options[i].name, value))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "--%s takes %s, not '%s'", known_options[i].name,
                known_options[i].value ? known_options[i].value : "no value", value);
  return LOCKSTEP_OK;
}

static lockstep_status_t read_words(options_t *options, int argc, char **argv,
                                    lockstep_error_t *error) {
  bool only_files = false;
  for (int at = 2; at < argc; at++) {
    if (!only_files && same_string(argv[at], "--"))
      only_files = true;
    else if (!only_files && argv[at][0] == '-' && argv[at][1])
      TRY(read_option(options, argv, &at, error));
    else if (options->file || !options->subcommand->fallback)
      return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "'%s' is one file too many", argv[at]);
    else
      options->file = argv[at];
  }
  if (options->file || !options->subcommand->fallback) return LOCKSTEP_OK;
  return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "'%s' needs a FILE", options->subcommand->name);
}

bool parse_options(int argc, char **argv, options_t *options, exit_status_t *out_status) {
  *options = (options_t){.compile = LOCKSTEP_OPTIONS_INIT, .timeout = 60};
  bool help = false;
  for (int i = 1; i < argc; i++) {
    help |= is_one_of(argv[i], "--help -h") || (i == 1 && same_string(argv[i], "help"));
    options->json |= same_string(argv[i], "--json");
  }
  const char *name = argc > 2 && same_string(argv[1], "help") ? argv[2] : argc > 1 ? argv[1] : "";
  for (size_t i = 0; i < COUNT_OF(subcommands); i++)
    if (same_string(name, subcommands[i].name)) options->subcommand = &subcommands[i];

  lockstep_error_t error;
  *out_status = EXIT_DONE;
  if (same_string(name, "--version")) {
    printf("lockstep %s\n", LOCKSTEP_VERSION);
  } else if (help && options->subcommand) {
    print_help(options->subcommand);
  } else if (help || argc < 2) {
    print_overview(help ? stdout : stderr);
    *out_status = help ? EXIT_DONE : EXIT_BAD_INPUT;
  } else if (!options->subcommand) {
    *out_status = report_error(options->json, EXIT_BAD_INPUT,
                               "there is no command '%s'; see `lockstep --help`", name);
  } else if (read_words(options, argc, argv, &error) != LOCKSTEP_OK) {
    *out_status = report_error(options->json, EXIT_BAD_INPUT, "%s; see `lockstep %s --help`",
                               error.message, name);
  } else {
    return true;
  }
  return false;
}

void options_free(options_t *options) {
  LIST_FREE(&options->inputs);
  LIST_FREE(&options->wishes.shapes);
  LIST_FREE(&options->wishes.assumptions);
}

/* Reads the command line by the table in flags.c.
 *
 * Not with getopt_long_only, the one library parser that takes mlir-runner's single-dash flags: it
 * also takes any abbreviation, so each new flag could break a script.
 * All but one function here converts values, which no parser would do for us. */
#include "command/command.h"

#include <errno.h>
#include <math.h>

/* Reads digits, and moves `text` past them. */
static bool read_count(const char **text, uint64_t least, uint64_t most, uint64_t *out) {
  if (**text < '0' || **text > '9') return false;
  errno = 0;
  *out = strtoull(*text, (char **)text, 10);
  return !errno && *out >= least && *out <= most;
}

static bool parse_triple(const char *text, int64_t *sizes) {
  for (int d = 0; d < 3 && read_count(&text, 1, INT64_MAX, (uint64_t *)&sizes[d]); d++, text++)
    if (!*text || !strchr("x,", *text)) return !*text;
  return false;
}

static bool parse_range(const char *text, range_t *range) {
  const char *dots = strstr(text, "..");
  const char *mark = dots ? dots : strpbrk(text, ":,");
  if (!mark) return false;
  char *end = NULL;
  const char *second = mark + (dots ? 2 : 1);
  range->low = strtod(text, &end);
  bool valid = mark > text && end >= mark;
  range->high = strtod(second, &end);
  return valid && *second && !*end && isfinite(range->high - range->low) &&
         range->low < range->high;
}

static bool parse_shard(const char *text, shard_t *shard) {
  if (!read_count(&text, 0, INT32_MAX, (uint64_t *)&shard->index) || *text != '/') return false;
  text++;
  return read_count(&text, (uint64_t)max_i64(shard->index, 1), INT32_MAX,
                    (uint64_t *)&shard->count) &&
         !*text;
}

/* False if the value is not one that the flag takes. */
static bool set_value(const flag_t *flag, void *field, const char *value) {
  uint64_t number = 0;
  char *end = NULL;
  switch (flag->kind) {
  case SWITCH: *(bool *)field = true; return true;
  case STRING: *(const char **)field = value; return *value != '\0';
  case WORDS: LIST_PUSH((words_t *)field, value); return true;
  case SEED: return read_count(&value, 0, UINT64_MAX, field) && !*value;
  case TRIPLE: return parse_triple(value, field);
  case BYTES:
    return string_to_byte_count(value, field) && *(int64_t *)field >= flag->least &&
           *(int64_t *)field <= flag->most;
  case RANGE: return parse_range(value, field);
  case SHARD: return parse_shard(value, field);
  case REAL:
    *(double *)field = strtod(value, &end);
    return *value && !*end && *(double *)field >= 0 && isfinite(*(double *)field);
  default:
    if (!read_count(&value, (uint64_t)flag->least, (uint64_t)flag->most, &number) || *value)
      return false;
    memcpy(field, &number, flag->kind == INT32 ? sizeof(int32_t) : sizeof number);
    return true;
  }
}

static const flag_t *find_flag(verb_t verb, const char *name, size_t length) {
  for (const flag_t *flag = flags; flag->name; flag++)
    if (strlen(flag->name) == length && starts_with(name, flag->name) && flag->verbs >> verb & 1)
      return flag;
  return NULL;
}

/* As after `--junit $UNSET`. The values of --pipeline begin with dashes too, but are no flags. */
static bool is_own_flag(verb_t verb, const char *word) {
  return starts_with(word, "--") && find_flag(verb, word + 2, strcspn(word + 2, "="));
}

static lockstep_status_t refuse_value(const flag_t *flag, const char *value,
                                      lockstep_error_t *error) {
  const char *wanted = flag->value ? flag->value : "no value";
  if (flag->kind == INT32 && same_string(wanted, "N"))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "--%s takes N, from %lld to %lld, not '%s'",
                flag->name, (long long)flag->least, (long long)flag->most, value);
  return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "--%s takes %s, not '%s'", flag->name, wanted,
              value);
}

/* Reads the option at words[*at], and moves past its value. */
static lockstep_status_t read_option(options_t *options, char **words, int *at,
                                     lockstep_error_t *error) {
  const char *word = words[*at];
  const char *name = word + strspn(word, "-");
  size_t length = strcspn(name, "=");
  verb_t verb = options->subcommand->verb;
  if (string_is_one_of(name, "O0 O1 O2 O3")) {
    options->compile.opt_level = name[1] - '0';
    return LOCKSTEP_OK;
  }
  bool short_entry = length == 1 && *name == 'e';
  const flag_t *flag =
      short_entry ? find_flag(verb, "entry", strlen("entry")) : find_flag(verb, name, length);
  if (!flag)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "'%s' takes no option %.*s",
                options->subcommand->name, (int)(name + length - word), word);
  const char *value = "";
  if (name[length] == '=')
    value = name + length + 1;
  else if (flag->value)
    value = words[++*at];
  if ((same_string(flag->name, "pipeline") && options->pipeline) ||
      (same_string(flag->name, "transform") && options->transform))
    options->repeated = flag->name;
  if (!value || (!name[length] && is_own_flag(verb, value)))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "%s needs a value: %s", word, flag->value);
  /* What is not plain sizes is for the kernel's launcher to read. */
  if (same_string(flag->name, "grid") && value[strspn(value, "0123456789x,")])
    options->grid_expressions = value;
  else if ((!flag->value && name[length]) ||
           !set_value(flag, (char *)options + flag->offset, value))
    return refuse_value(flag, value, error);
  options->has_geometry |= string_is_one_of(flag->name, "grid block cluster shared-bytes");
  options->as_runner |= verb == RUN && (short_entry || options->result_type);
  return LOCKSTEP_OK;
}

static lockstep_status_t require_sense(const options_t *options, lockstep_error_t *error) {
  const subcommand_t *subcommand = options->subcommand;
  size_t most = *subcommand->operands ? 1 : 0; /* files */
  if (subcommand->verb == CHECK) most = SIZE_MAX;
  if (options->files.count > most)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "'%s' is one file too many",
                options->files.items[most]);
  if (most && !options->files.count)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "'%s' needs a FILE", subcommand->name);
  if (subcommand->verb == BISECT && !options->pipeline && !options->transform)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "'bisect' needs --pipeline or --transform");
  if (options->exact && (options->atol >= 0 || options->rtol >= 0))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "--exact goes with neither --atol nor --rtol");
  if (options->result_type && !string_is_one_of(options->result_type, "void f32 i32 i64"))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                "--entry-point-result takes void, f32, i32 or i64, not '%s'", options->result_type);
  return LOCKSTEP_OK;
}

static lockstep_status_t read_words(options_t *options, int argc, char **argv,
                                    lockstep_error_t *error) {
  bool only_files = false;
  enum { USUAL_TIMEOUT = 60, BENCH_TIMEOUT = 600 }; /* under bench, a run shows no progress */
  options->timeout = options->subcommand->verb == BENCH ? BENCH_TIMEOUT : USUAL_TIMEOUT;
  for (int at = 2; at < argc; at++) {
    if (!only_files && same_string(argv[at], "--"))
      only_files = true;
    else if (!only_files && argv[at][0] == '-' && argv[at][1])
      TRY(read_option(options, argv, &at, error));
    else
      LIST_PUSH(&options->files, argv[at]);
  }
  if (options->as_runner && !options->files.count) LIST_PUSH(&options->files, "-");
  enum { TIMEOUTS_IN_A_BUDGET = 10 };
  if (options->budget < 0) {
    bool is_a_check = options->subcommand->verb == CHECK || options->subcommand->verb == FUZZ ||
                      options->subcommand->verb == BISECT;
    options->budget = is_a_check ? TIMEOUTS_IN_A_BUDGET * options->timeout : 0;
  }
  return require_sense(options, error);
}

bool options_parse(int argc, char **argv, options_t *options, exit_status_t *out_status) {
  *options = (options_t){.compile = LOCKSTEP_OPTIONS_INIT,
                         .geometry = LOCKSTEP_GEOMETRY_INIT,
                         .quota = LOCKSTEP_QUOTA_INIT,
                         .count = 100,
                         .budget = -1,
                         .atol = -1,
                         .rtol = -1};
  bool help = false;
  for (int i = 1; i < argc; i++) {
    help |= string_is_one_of(argv[i], "--help -h") || (i == 1 && same_string(argv[i], "help"));
    options->json |= same_string(argv[i], "--json");
  }
  const char *name = argc > 1 ? argv[1] : "";
  if (argc > 2 && same_string(name, "help")) name = argv[2];
  for (const subcommand_t *subcommand = command_subcommands; subcommand->name; subcommand++)
    if (same_string(name, subcommand->name)) options->subcommand = subcommand;

  lockstep_error_t error;
  *out_status = EXIT_DONE;
  if (same_string(name, "--version")) {
    printf("lockstep %s\n", LOCKSTEP_VERSION);
  } else if (help && options->subcommand) {
    flags_print_help(options->subcommand);
  } else if (help || argc < 2) {
    flags_print_overview(help ? stdout : stderr);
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
  LIST_FREE(&options->files);
  for (const flag_t *flag = flags; flag->name; flag++)
    if (flag->kind == WORDS) LIST_FREE((words_t *)((char *)options + flag->offset));
}

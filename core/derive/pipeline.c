/* Takes a pipeline in mlir-opt's syntax apart into its passes. MLIR's own printer would replace a
 * registered pipeline with its contents, and the user would not recognise the result. */
#include "api/objects.h"

#include <lockstep/derive.h>
#include <mlir-c/Pass.h>

enum { MOST_NESTING = 16 };
static const char blanks[] = " \t\r\n";

typedef struct {
  const char *start, *at;
  lockstep_pass_visitor_t visit;
  void *user;
  text_t anchors; /* "func.func(" for each level that is open */
  int depth;
  bool stopped;
} reader_t;

static lockstep_status_t refuse(const reader_t *reader, const char *problem,
                                lockstep_error_t *error) {
  return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "the pipeline %s, at its character %td", problem,
              reader->at - reader->start + 1);
}

/* Up to the first of `ends` that is outside all braces and quotes. NULL if one is left open. */
static const char *skip_options(const char *at, const char *ends) {
  int braces = 0;
  for (; *at && (braces || !strchr(ends, *at)); at++) {
    if (*at == '"' || *at == '\'') at = strchr(at + 1, *at);
    if (!at) return NULL;
    if (*at == '{') braces++;
    if (*at == '}') braces--;
  }
  return braces ? NULL : at;
}

static void emit(reader_t *reader, const char *name, const char *options, size_t length) {
  text_t pipeline = {0};
  text_printf(&pipeline, "%s%s", text_string(&reader->anchors), name);
  if (length) text_printf(&pipeline, "{%.*s}", (int)length, options);
  for (int i = 0; i < reader->depth; i++) text_printf(&pipeline, ")");
  reader->stopped = reader->stopped || !reader->visit(reader->user, name, pipeline.data);
  text_free(&pipeline);
}

static lockstep_status_t read_list(reader_t *reader, lockstep_error_t *error);

static lockstep_status_t read_nested(reader_t *reader, const char *anchor,
                                     lockstep_error_t *error) {
  if (reader->depth == MOST_NESTING) return refuse(reader, "is nested too deeply", error);
  size_t before = reader->anchors.size;
  text_printf(&reader->anchors, "%s(", anchor);
  reader->depth++;
  reader->at++;
  TRY(read_list(reader, error));
  if (*reader->at != ')') return refuse(reader, "lacks a ')'", error);
  reader->at++;
  reader->depth--;
  reader->anchors.size = before;
  reader->anchors.data[before] = '\0';
  return LOCKSTEP_OK;
}

/* The value of a flag, as in --inline="max-iterations=2", with or without its quotes. */
static const char *end_of_value(const char *at) {
  const char *end = skip_options(at, blanks);
  while (end && *at != '"' && *at != '\'') {
    const char *next = end + strspn(end, blanks);
    if (!*next || *next == '-') break;
    end = skip_options(next, blanks);
  }
  return end;
}

static lockstep_status_t read_pass(reader_t *reader, lockstep_error_t *error) {
  char name[128];
  reader->at += strspn(reader->at, "-");
  size_t length = strcspn(reader->at, " \t\r\n,(){}=\"'");
  if (!length || length >= sizeof name) return refuse(reader, "needs the name of a pass", error);
  name[length] = '\0';
  memcpy(name, reader->at, length);
  reader->at += length + strspn(reader->at + length, blanks);
  if (*reader->at == '(') return read_nested(reader, name, error);
  if (same_string(name, "pass-pipeline")) {
    reader->at += strspn(reader->at, "=\"'");
    return LOCKSTEP_OK;
  }
  const char *options = reader->at + (*reader->at == '=');
  const char *end = options;
  if (*reader->at == '=') end = end_of_value(options);
  if (*reader->at == '{') end = skip_options(options, " \t\r\n,)");
  if (!end) return refuse(reader, "has a brace or a quote that is not closed", error);
  reader->at = end;
  bool enclosed = end - options >= 2 && strchr("{\"'", *options);
  emit(reader, name, options + enclosed, (size_t)(end - options) - 2 * (size_t)enclosed);
  return LOCKSTEP_OK;
}

static lockstep_status_t read_list(reader_t *reader, lockstep_error_t *error) {
  for (;;) {
    reader->at += strspn(reader->at, reader->depth ? " \t\r\n," : " \t\r\n,\"'\\");
    if (!*reader->at || *reader->at == ')') return LOCKSTEP_OK;
    TRY(read_pass(reader, error));
  }
}

static bool ignore_pass(void *user, const char *name, const char *pipeline) {
  (void)user, (void)name, (void)pipeline;
  return true;
}

static lockstep_status_t read_all(const char *pipeline, lockstep_pass_visitor_t visit, void *user,
                                  lockstep_error_t *error) {
  reader_t reader = {.start = pipeline, .at = pipeline, .visit = visit, .user = user};
  lockstep_status_t status = read_list(&reader, error);
  text_free(&reader.anchors);
  TRY(status);
  return *reader.at ? refuse(&reader, "has a ')' too many", error) : LOCKSTEP_OK;
}

lockstep_status_t lockstep_pipeline_visit(const char *pipeline, lockstep_pass_visitor_t visit,
                                          void *user, lockstep_error_t *error) {
  REQUIRE(pipeline);
  REQUIRE(visit);
  TRY(read_all(pipeline, ignore_pass, NULL, error));
  return read_all(pipeline, visit, user, error);
}

/* ---- Registered pipelines ---- */

static bool list_name(void *names, const char *name, const char *pipeline) {
  (void)pipeline;
  text_printf(names, "%s ", name);
  return true;
}

bool lockstep_pipeline_expand(lockstep_context_t *context, const char *pipeline,
                              lockstep_writer_t write, void *user) {
  static const char opening[] = "any(";
  if (!context || !pipeline || !write) return false;
  text_t printed = {0}, complaint = {0}, given_names = {0}, printed_names = {0};
  MlirPassManager manager = mlirPassManagerCreate(context->mlir);
  MlirOpPassManager root = mlirPassManagerGetAsOpPassManager(manager);
  if (mlirLogicalResultIsSuccess(
          mlirOpPassManagerAddPipeline(root, string_ref(pipeline), ir_append_to_text, &complaint)))
    mlirPrintPassPipeline(root, ir_append_to_text, &printed);
  mlirPassManagerDestroy(manager);
  bool expands = starts_with(text_string(&printed), opening) &&
                 read_all(pipeline, list_name, &given_names, NULL) == LOCKSTEP_OK &&
                 read_all(printed.data, list_name, &printed_names, NULL) == LOCKSTEP_OK &&
                 !same_string(text_string(&given_names), text_string(&printed_names));
  if (expands) write(user, text_string(&printed) + strlen(opening), printed.size - strlen("any()"));
  text_free(&printed);
  text_free(&complaint);
  text_free(&given_names);
  text_free(&printed_names);
  return expands;
}

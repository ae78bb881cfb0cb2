/* nvcc comes first, since it takes whole programs. NVRTC takes only device code, but needs no host
 * compiler, and comes with PyTorch. */
#include "api/cuda_source.h"

#include "support/cuda_toolkit.h"
#include "support/files.h"

#include <dlfcn.h>
#include <errno.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
  const char *name;
  text_t compiler, source, log;
  LIST(char *) words; /* of the compiler's command line */
  text_t *ptx;
} compilation_t;

static PRINTF_LIKE(2) void add_word(compilation_t *c, const char *format, ...) {
  text_t word = {0};
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&word, format, arguments);
  va_end(arguments);
  LIST_PUSH(&c->words, word.data);
}

static void add_words(compilation_t *c, const char *words) {
  for (int length = 0; *(words += strspn(words, " ")); words += length) {
    length = (int)strcspn(words, " ");
    add_word(c, "%.*s", length, words);
  }
}

static void add_flags(compilation_t *c, const char *flags) {
  char *folder = path_folder(c->name);
  add_word(c, "-I%s", folder);
  free(folder);
  add_word(c, "-lineinfo");
  if (!strstr(flags, "-arch") && !strstr(flags, "--gpu-architecture"))
    add_word(c, "-arch=compute_90a");
  add_words(c, flags);
}

/* Warnings may come first, and would fill the message. */
static lockstep_status_t refuse(const compilation_t *c, const char *compiler,
                                lockstep_error_t *error) {
  const char *log = text_string(&c->log);
  const char *first = strstr(log, "error");
  while (first && first > log && first[-1] != '\n') first--;
  if (!first) first = log;
  int length = (int)strlen(first);
  while (length && first[length - 1] == '\n') length--;
  error_set(error, "%s does not compile with %s:\n%.*s", c->name, compiler, length, first);
  if (error && starts_with(first, c->name) && first[strlen(c->name)])
    error->line = (int32_t)strtol(first + strlen(c->name) + 1, NULL, 10);
  return LOCKSTEP_INVALID_IR;
}

/* ---- nvcc ---- */

static void read_back(int file, text_t *out) {
  char piece[1 << 14];
  for (ssize_t size = 0; (size = pread(file, piece, sizeof piece, (off_t)out->size)) > 0;)
    text_append(out, piece, (size_t)size);
}

/* Its three streams are files in memory, so nothing is left behind and no pipe can fill up. */
static lockstep_status_t run_nvcc(compilation_t *c, const char *flags, lockstep_error_t *error) {
  add_word(c, "%s", c->compiler.data);
  add_words(c, "-ptx -x cu - -o -");
  add_flags(c, flags);
  LIST_PUSH(&c->words, NULL);
  int streams[3];
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < 3; i++) {
    streams[i] = memfd_create("nvcc", MFD_CLOEXEC);
    posix_spawn_file_actions_adddup2(&actions, streams[i], i);
  }
  pid_t child = 0;
  int ending = 0;
  int failure =
      pwrite(streams[STDIN_FILENO], c->source.data, c->source.size, 0) < 0
          ? errno
          : posix_spawnp(&child, c->compiler.data, &actions, NULL, c->words.items, environ);
  while (!failure && waitpid(child, &ending, 0) < 0 && errno == EINTR) continue;
  read_back(streams[STDOUT_FILENO], c->ptx);
  read_back(streams[STDERR_FILENO], &c->log);
  for (int i = 0; i < 3; i++) close(streams[i]);
  posix_spawn_file_actions_destroy(&actions);
  if (failure)
    return FAIL(error, LOCKSTEP_UNAVAILABLE, "cannot run %s: %s", c->compiler.data,
                strerror(failure));
  return ending || !c->ptx->size ? refuse(c, "nvcc", error) : LOCKSTEP_OK;
}

/* ---- NVRTC ---- */

typedef struct {
  int (*create)(void **out, const char *source, const char *name, int header_count,
                const char *const *headers, const char *const *header_names);
  int (*compile)(void *program, int count, char *const *options);
  int (*log_size)(void *program, size_t *out), (*log)(void *program, char *out);
  int (*ptx_size)(void *program, size_t *out), (*ptx)(void *program, char *out);
  int (*destroy)(void **program);
} nvrtc_t;

static bool load_nvrtc(const char *path, nvrtc_t *nvrtc) {
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  const struct {
    const char *name;
    void *slot;
  } functions[] = {
      {"nvrtcCreateProgram", &nvrtc->create},       {"nvrtcCompileProgram", &nvrtc->compile},
      {"nvrtcGetProgramLogSize", &nvrtc->log_size}, {"nvrtcGetProgramLog", &nvrtc->log},
      {"nvrtcGetPTXSize", &nvrtc->ptx_size},        {"nvrtcGetPTX", &nvrtc->ptx},
      {"nvrtcDestroyProgram", &nvrtc->destroy}};
  bool is_whole = library;
  for (size_t i = 0; is_whole && i < COUNT_OF(functions); i++)
    is_whole = (*(void **)functions[i].slot = dlsym(library, functions[i].name));
  return is_whole;
}

static void take_output(void *program, int (*size_of)(void *, size_t *),
                        int (*read)(void *, char *), text_t *out) {
  size_t size = 0;
  if (size_of(program, &size) || !size) return;
  char *text = NEW_ARRAY(char, size + 1);
  if (!read(program, text)) text_append(out, text, strlen(text));
  free(text);
}

/* NVRTC has no C library's headers. It declares printf, assert and the math functions by itself. */
static const char integers[] =
    "typedef signed char int8_t; typedef short int16_t; typedef int int32_t; typedef long int64_t;"
    "typedef unsigned char uint8_t; typedef unsigned short uint16_t; typedef unsigned uint32_t;"
    "typedef unsigned long uint64_t; typedef long intptr_t; typedef unsigned long uintptr_t;\n";
static const char math[] =
    "#ifndef INFINITY\n#define INFINITY __int_as_float(0x7f800000)\n#endif\n";
static const char floats[] = "#include <cuda/std/cfloat>\n";
static const char limits[] = "#include <cuda/std/climits>\n";
static const char *const header_names[] = {"stdint.h", "cstdint", "math.h",   "cmath",
                                           "float.h",  "cfloat",  "limits.h", "climits",
                                           "stdio.h",  "cstdio",  "assert.h", "cassert"};
static const char *const headers[] = {integers, integers, math, math, floats, floats,
                                      limits,   limits,   "",   "",   "",     ""};

static lockstep_status_t run_nvrtc(compilation_t *c, const char *flags, lockstep_error_t *error) {
  nvrtc_t nvrtc;
  if (!load_nvrtc(c->compiler.data, &nvrtc))
    return FAIL(error, LOCKSTEP_UNAVAILABLE, "cannot load NVRTC: %s", dlerror());
  add_flags(c, flags);
  char *folder = path_folder(c->compiler.data);
  add_word(c, "-I%s/../include", folder);
  add_word(c, "-I%s/../include/cccl", folder);
  add_word(c, "-I%s/../../cuda_runtime/include", folder); /* the wheels before CUDA 13 */
  free(folder);
  void *program = NULL;
  if (nvrtc.create(&program, c->source.data, c->name, COUNT_OF(headers), headers, header_names))
    return refuse(c, "NVRTC", error);
  int failure = nvrtc.compile(program, (int)c->words.count, c->words.items);
  take_output(program, nvrtc.log_size, nvrtc.log, &c->log);
  if (!failure) take_output(program, nvrtc.ptx_size, nvrtc.ptx, c->ptx);
  nvrtc.destroy(&program);
  if (!failure) return LOCKSTEP_OK;
  return refuse(c, "NVRTC, which takes only device code (nvcc takes all)", error);
}

/* ---- Choosing ---- */

static bool find_compiler(text_t *path) {
  const char *chosen = getenv("LOCKSTEP_CUDA_COMPILER");
  if (chosen && *chosen && !string_is_one_of(chosen, "nvcc nvrtc")) {
    text_printf(path, "%s", chosen);
    return true;
  }
  if (!chosen) chosen = "";
  if (!same_string(chosen, "nvrtc") && cuda_toolkit_find("bin/nvcc", path)) return true;
  return !same_string(chosen, "nvcc") &&
         cuda_toolkit_find("lib{,64,/*-linux-gnu}/libnvrtc.so.[0-9][0-9]", path);
}

lockstep_status_t cuda_source_compile(const char *name, const char *source, size_t size,
                                      const char *flags, text_t *out_ptx, lockstep_error_t *error) {
  static const char byte_order_mark[] = "\xEF\xBB\xBF";
  compilation_t c = {.name = name, .ptx = out_ptx};
  if (!find_compiler(&c.compiler))
    return FAIL(error, LOCKSTEP_UNAVAILABLE,
                "%s needs nvcc or NVRTC, and neither was found. Install NVIDIA's toolkit and set "
                "CUDA_HOME, or for device code alone: pip install nvidia-cuda-nvrtc "
                "nvidia-cuda-runtime nvidia-cuda-cccl",
                name);
  text_printf(&c.source, "#line 1 \"");
  for (const char *at = name; *at; at++)
    text_printf(&c.source, "%s%c", strchr("\"\\", *at) ? "\\" : "", *at);
  text_printf(&c.source, "\"\n");
  size_t mark = size >= 3 && !memcmp(source, byte_order_mark, 3) ? 3 : 0;
  if (size) text_append(&c.source, source + mark, size - mark);

  bool is_library = strstr(c.compiler.data, "libnvrtc");
  lockstep_status_t status = (is_library ? run_nvrtc : run_nvcc)(&c, flags ? flags : "", error);
  LIST_EACH (word, c.words) free(*word);
  LIST_FREE(&c.words);
  text_free(&c.compiler);
  text_free(&c.source);
  text_free(&c.log);
  return status;
}

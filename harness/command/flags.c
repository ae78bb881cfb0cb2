/* Every subcommand and option, and the help that is made of them. */
#include "command/command.h"

const subcommand_t command_subcommands[] = {
    {CHECK, "check", " FILE|FOLDER...", "compare a backend with the CPU reference",
     "  lockstep check softmax.mlir\n"
     "  lockstep check matmul.mlir --shape MxK --shape KxN --assume 'K % 8 == 0'\n"
     "  lockstep check kernel.mlir --against spec.mlir --repro bug\n"
     "  lockstep check scale.ptx --against scale.mlir --params arg0,arg1,out0,1024 --grid 8\n"
     "  lockstep check matmul.mlir --pipeline 'my-tiling,canonicalize'\n"
     "  lockstep check kernels/ --jobs 8 --junit results.xml --html results.html\n",
     "sim"},
    {RUN, "run", " FILE", "run once; print the results, or save them",
     "  lockstep run add.mlir --input a.npy --input b.npy --out results\n"
     "  lockstep run scale.mlir --input x.npy --input 0.5\n"
     "  lockstep run test.mlir -e main --entry-point-result=void | FileCheck test.mlir\n",
     "ref"},
    {PLAN, "plan", " FILE", "show the kernels and launches for these shapes; runs nothing",
     "  lockstep plan softmax.mlir --shape 8192x8192\n"
     "  lockstep plan softmax.mlir --emit ptx > softmax.ptx\n"
     "  lockstep plan add.mlir --schedule 'parallelize(0,block_x) parallelize(1,thread_x)'\n",
     "sim"},
    {PROFILE, "profile", " FILE", "count sectors, bank conflicts and instructions on the GPU model",
     "  lockstep profile softmax.mlir --shape 4096x1024\n"
     "  lockstep profile scale.ptx --grid 8 --block 128 --input x.npy --input 1024 --json\n",
     "sim"},
    {BENCH, "bench", " FILE", "check it, then time it",
     "  lockstep bench matmul.mlir --shape 1024x1024 --shape 1024x1024\n"
     "  LOCKSTEP_THREADS=1 lockstep bench softmax.mlir --backend ref --json\n",
     "ref"},
    {BISECT, "bisect", " FILE --pipeline PASSES",
     "find the pass that changes the results, and a reproducer",
     "  lockstep bisect kernel.mlir --pipeline 'builtin.module(func.func(cse),inline)'\n"
     "  lockstep bisect kernel.mlir --pipeline '--canonicalize --my-pass' --out bug\n"
     "  lockstep bisect matmul.mlir --transform tile.mlir\n",
     "ref"},
    {FUZZ, "fuzz", "", "check random programs, and shrink those that fail",
     "  lockstep fuzz --count 1000 --seed 7\n"
     "  lockstep fuzz --backend mine --out failures\n"
     "  lockstep fuzz --pipeline my-fusion --backend ref\n",
     "sim"},
    {BACKENDS, "backends", "", "list what is available, and why the rest is not",
     "  lockstep backends\n"
     "  LOCKSTEP_PLUGIN_PATH=my/plugins lockstep backends --json\n",
     NULL},
    {0},
};

enum {
  BATCHES = 1 << CHECK | 1 << FUZZ,
  VERDICTS = BATCHES | 1 << BISECT | 1 << BENCH,
  COMPILERS = BATCHES | 1 << RUN | 1 << PLAN | 1 << PROFILE | 1 << BENCH,
  WORKERS = COMPILERS | 1 << BISECT,
  READERS = WORKERS & ~(1 << FUZZ),
  ALL = WORKERS | 1 << BACKENDS,
};

#define AT(kind, field) kind, offsetof(options_t, field), 0, 0
#define WITHIN(kind, field, least, most) kind, offsetof(options_t, field), least, most

const flag_t flags[] = {
    {"against", "SPEC", 1 << CHECK | 1 << BENCH, AT(STRING, against),
     "the reference runs SPEC, a plain version of the same function"},
    {"against", "SPEC", 1 << PROFILE, AT(STRING, against),
     "for PTX: a function whose signature says what inputs to make"},
    {"backend", "NAME", COMPILERS & ~(1 << PROFILE), AT(STRING, backend),
     "default: cuda where it can be used"},
    {"entry", "NAME", READERS, AT(STRING, entry),
     "default: the only public function that nothing calls, else main"},
    {"out", "DIR", 1 << RUN, AT(STRING, out),
     "save outK.npy for result K, and argK.npy for memref argument K"},
    {"out", "DIR", 1 << BISECT, AT(STRING, out),
     "for before.mlir, after.mlir and reduced.mlir; default lockstep-bisect"},
    {"out", "DIR", 1 << FUZZ, AT(STRING, out), "for what fails; default lockstep-fuzz"},
    {"count", "N", 1 << FUZZ, WITHIN(INT32, count, 1, 1 << 24), "of programs; default 100"},
    {"emit", "ir|ptx", 1 << PLAN, AT(STRING, emit),
     "print the lowered module, or the kernels' PTX"},
    {"no-check", NULL, 1 << BENCH, AT(SWITCH, no_check), "time it without checking it first"},
    {"entry-point-result", "TYPE", 1 << RUN, AT(STRING, result_type),
     "void, f32, i32 or i64; this, -e NAME and -O0 to -O3 are mlir-runner's"},

    {"input", "X.npy", READERS, AT(WORDS, inputs),
     "one for each argument; _ skips one; a scalar may be a literal; or X.npz[:NAME], "
     "X.safetensors[:NAME]"},
    {"shape", "6x128", READERS, AT(WORDS, shapes),
     "one for each shaped argument; _ skips one; a name, as in MxK, is a size to pick"},
    {"assume", "TEST", READERS, AT(WORDS, assumptions),
     "a condition on named sizes, such as 'K % 8 == 0'"},
    {"seed", "N", WORKERS, AT(SEED, seed), "for all that is generated; default 0"},
    {"range", "LOW:HIGH", READERS, AT(RANGE, range), "of the values that are generated"},
    {"trials", "N", VERDICTS, WITHIN(INT32, trials, 1, INT32_MAX), "default: all that apply"},
    {"in-place", NULL, VERDICTS, AT(SWITCH, in_place),
     "also try an output that is the same memory as an input"},
    {"poison-unread", NULL, VERDICTS, AT(SWITCH, poison_unread),
     "also try NaN in the input elements that the reference ignores"},
    {"special-values", NULL, VERDICTS, AT(SWITCH, special_values),
     "try NaN and infinity also against a spec, or across your passes"},
    {"exact", NULL, VERDICTS, AT(SWITCH, exact), "ask for the same bits"},
    {"atol", "X", VERDICTS, AT(REAL, atol),
     "with --rtol: a tolerance in place of the derived bounds"},
    {"rtol", "X", VERDICTS, AT(REAL, rtol), "|x - ref| <= atol + rtol * |ref|"},
    {"repro", "DIR", 1 << CHECK, AT(STRING, repro), "write a shrunk case that fails again"},

    {"jobs", "N", BATCHES, WITHIN(INT32, jobs, 1, 1024),
     "files at a time; default: one for each CPU"},
    {"shard", "I/N", BATCHES, AT(SHARD, shard), "every Nth file, for I from 1 to N, or 0 to N - 1"},
    {"junit", "FILE", BATCHES, AT(STRING, junit), "write the results as JUnit XML"},
    {"html", "FILE", BATCHES, AT(STRING, html),
     "write one page with heat maps and the marked source"},
    {"split-input-file", NULL, READERS, AT(SWITCH, split),
     "take each part between '// -----' lines by itself"},

    {"grid", "XxYxZ", READERS, AT(TRIPLE, geometry.grid),
     "launch PTX or Tile IR, or with --block a gpu.func that has no host code; 4x2 and 4,2 are the "
     "same; for the first two also 'ceildiv(N,16),M'"},
    {"tileiras", NULL, 1 << CHECK | 1 << RUN | 1 << BENCH, AT(SWITCH, tileiras),
     "for Tile IR on cuda: run what NVIDIA's compiler makes of it"},
    {"params", "LIST", 1 << CHECK | 1 << BENCH | 1 << PROFILE, AT(STRING, parameters),
     "for PTX or Tile IR --against a spec: what each parameter gets, as in arg0,out0,N,null"},
    {"cuda-flags", "FLAGS", READERS, AT(STRING, cuda_flags),
     "for the compiler of a .cu file, as in '-DTILE=32 -Iinclude'"},
    {"block", "XxYxZ", READERS, AT(TRIPLE, geometry.block), "the threads of each block"},
    {"cluster", "XxYxZ", READERS, AT(TRIPLE, geometry.cluster), "the blocks of each cluster"},
    {"shared-bytes", "N", READERS, WITHIN(BYTES, geometry.shared_bytes, 0, INT32_MAX),
     "dynamic shared memory"},

    {"opt-level", "0..3", WORKERS, WITHIN(INT32, compile.opt_level, 0, 3), "default 3"},
    {"vscale", "N", WORKERS, WITHIN(INT32, compile.vscale, 1, 16),
     "the multiple of their least size that scalable vectors run at; default 2"},
    {"fuse-fma", NULL, WORKERS, AT(SWITCH, compile.fuse_fma),
     "round a multiply and the add that takes it once"},
    {"allow-tf32", NULL, WORKERS, AT(SWITCH, compile.allow_tf32),
     "let f32 contractions use the tensor cores, which keep 11 bits of an operand"},
    {"loop-split-threshold", "N", WORKERS,
     WITHIN(INT32, compile.loop_split_threshold, 0, INT32_MAX),
     "split a loop at an `if` of this many ops; default 1, and 0 is never"},
    {"schedule", "STEPS", COMPILERS & READERS, AT(STRING, compile.schedule),
     "split, merge, reorder, compute_at and parallelize, for the main loop nest"},
    {"pipeline", "PASSES", WORKERS, AT(STRING, pipeline), "your own passes, as for mlir-opt"},
    {"transform", "FILE", WORKERS, AT(STRING, transform),
     "a transform script, applied before --pipeline"},
    {"dump-ir", "DIR", COMPILERS & READERS, AT(STRING, compile.dump_folder),
     "save the IR after each stage"},

    {"load-dialect-plugin", "LIB", WORKERS, AT(WORDS, dialect_plugins), "as for mlir-opt"},
    {"load-pass-plugin", "LIB", WORKERS, AT(WORDS, pass_plugins), "as for mlir-opt"},
    {"load-dialect", "LIB:NAME", WORKERS, AT(WORDS, dialects),
     "a library that exports mlirGetDialectHandle__NAME__"},
    {"load-passes", "LIB:SYMBOL", WORKERS, AT(WORDS, passes),
     "call a function that registers passes"},
    {"irdl", "FILE", WORKERS, AT(WORDS, irdl_files), "load a declarative dialect"},
    {"shared-libs", "A.so,B.so", WORKERS, AT(WORDS, shared_libraries),
     "where external functions are defined"},

    {"max-file-bytes", "N", WORKERS, WITHIN(BYTES, quota.file_bytes, 1, INT64_MAX),
     "of a module; default 4 GiB"},
    {"max-nesting", "N", WORKERS, WITHIN(INT32, quota.nesting, 1, INT32_MAX),
     "of brackets and regions; default 256"},
    {"max-rank", "N", WORKERS, WITHIN(INT32, quota.rank, 1, INT32_MAX),
     "of a value inside a function; default 16"},
    {"max-buffer-bytes", "N", WORKERS, WITHIN(BYTES, quota.buffer_bytes, 1, INT64_MAX),
     "of a call's buffers together; default: the machine's memory"},
    {"timeout", "SECONDS", ALL, AT(REAL, timeout),
     "for a compilation, or a run that does not advance; default 60 (600 for bench); 0 is none"},
    {"budget", "SECONDS", BATCHES | 1 << BISECT | 1 << RUN | 1 << PROFILE, AT(REAL, budget),
     "for each check, which plans to fit; default 10 timeouts (none for run); 0 is none"},
    {"json", NULL, ALL, AT(SWITCH, json), "print one JSON object, and nothing else"},
    {0},
};

void flags_print_overview(FILE *stream) {
  fprintf(stream, "Is this GPU kernel right? FILE is MLIR, PTX, CUDA C++ or Tile IR bytecode.\n\n"
                  "usage: lockstep COMMAND [FILE] [OPTIONS]\n\n");
  for (const subcommand_t *subcommand = command_subcommands; subcommand->name; subcommand++)
    fprintf(stream, "  %-10s%s\n", subcommand->name, subcommand->summary);
  fprintf(stream, "\nexamples:\n"
                  "  lockstep check softmax.mlir\n"
                  "  lockstep run add.mlir --input a.npy --input b.npy --out results\n"
                  "  lockstep plan matmul.mlir --shape 4096x4096 --shape 4096x4096\n\n"
                  "exit status: 0 agree or done, 1 disagree or fault, 2 bad input, 3 backend not "
                  "available, 4 inconclusive\n"
                  "`lockstep COMMAND --help` lists a command's options.\n");
}

void flags_print_help(const subcommand_t *subcommand) {
  printf("usage: lockstep %s%s [OPTIONS]\n\n%s\n\nexamples:\n%s\noptions:\n", subcommand->name,
         subcommand->operands, subcommand->summary, subcommand->examples);
  for (const flag_t *flag = flags; flag->name; flag++) {
    if (!(flag->verbs >> subcommand->verb & 1)) continue;
    enum { MEANING_COLUMN = 29 };
    int width = printf("  --%s %s", flag->name, flag->value ? flag->value : "");
    printf("%*s%s\n", MEANING_COLUMN - width, "", flag->meaning);
  }
}

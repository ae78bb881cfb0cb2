/* Files of PTX in the command. */
#include "support/testing.h"

#define ON_SIM " --backend sim"

static const char kernel[] =
    ".version 8.0\n.target sm_90\n.address_size 64\n"
    ".entry _Z4fillPfif5Shift(.param .u64 y, .param .u32 n, .param .b32 a, .param .align 4 .b8 "
    "s[12])\n"
    ".maxntid 32 {\n"
    "  .reg .b32 i, n32, x, shift; .reg .b64 to; .reg .pred past;\n"
    "  mad.lo.u32 i, %ctaid.x, 32, %tid.x; ld.param.u32 n32, [n];\n"
    "  setp.ge.u32 past, i, n32; @past ret;\n"
    "  ld.param.f32 x, [a]; ld.param.f32 shift, [s+8]; add.rn.f32 x, x, shift;\n"
    "  ld.param.u64 to, [y]; mad.wide.u32 to, i, 4, to;\n"
    "  .loc 1 2 3\n"
    "  st.global.f32 [to], x;\n"
    "}\n";

static const char *save(const char *name, DLTensor array) {
  const char *path = temporary_path(name);
  assert_ok(npy_write(path, &array, &error));
  return path;
}

static const char *launch_of(int count) {
  const char *source = write_file("fill.cu", "// Fills y.\n  y[i] = a + s.last;\n");
  return format(
      "'%s' --entry fill --grid 1 --input '%s' --input %d --input 1.5 --input '%s'" ON_SIM,
      write_file("fill.ptx", format("%s.file 1 \"%s\"\n", kernel, source)),
      save("y.npy", array_of(F32, "4", NULL)), count, save("s.npy", ARRAY(F32, "3", 0, 0, 10)));
}

static void inputs_are_buffers_numbers_and_structs(void **state UNUSED) {
  assert_says(0, "[11.5, 11.5, 11.5, 3", "run %s", launch_of(3));
  assert_says(0, "no independent reference", "check %s", launch_of(4));
  assert_says(2, "has 4 parameters, and got 5 inputs", "run %s --input null", launch_of(3));
}

static void a_fault_has_the_source_line_and_the_ptx_line(void **state UNUSED) {
  process_t check = run_lockstep("check %s --json", launch_of(5));
  assert_exit(check, 1);
  const json_t *fault = json_array_get(json_object_get(json_of(check), "faults"), 0);
  assert_string_equal(json_string_at(fault, "source"), "y[i] = a + s.last;");
  assert_string_equal(json_string_at(fault, "index"), "[4]");
  assert_int_equal(json_integer_value(json_object_get(fault, "ptx_line")), 12);
}

static void a_kernel_is_held_to_its_spec(void **state UNUSED) {
  const char *ptx = write_file("k.ptx", read_text(build_path("share/examples/scale.ptx")));
  const char *words = format("check '%s' --against '%s' --shape N" ON_SIM, ptx,
                             build_path("share/examples/scale.mlir"));
  assert_says(0, "agree", "%s --params arg0,arg1,out0,N --grid 'ceildiv(N,128)'", words);
  assert_says(1, "disagree", "%s --params arg0,2.0,out0,N --grid 'ceildiv(N,128)'", words);
  assert_says(1, "disagree", "%s --params arg0,arg1,out0,N --grid 'max(N/128,1)'", words);
  assert_says(2, "at column 16: no --shape has this name", "%s --params arg0,arg1,out0,M --grid 1",
              words);
  assert_says(2, "divides by 0", "%s --params arg0,arg1,out0,N/0 --grid 1", words);
  assert_says(2, "--params lists 3", "%s --params arg0,arg1,out0 --grid 1", words);
  assert_says(0, "128", "plan '%s' --grid 3" ON_SIM, ptx);
}

static void cuda_is_compiled_by(const char *compiler) {
  setenv("LOCKSTEP_CUDA_COMPILER", compiler, true);
  write_file("limit.h",
             "#include <cstdint>\n__device__ int32_t limit(int n) { return n + PAST; }\n");
  const char *source =
      write_file("a scale.cu", "#include \"limit.h\"\n"
                               "__global__ void scale(float *x, float a, float *y, int n) {\n"
                               "  int i = blockIdx.x * 64 + threadIdx.x;\n"
                               "  if (i < limit(n)) y[i] = a * x[i];\n}\n");
  const char *words =
      format("check '%s' --against '%s' --shape N --params arg0,arg1,out0,N --trials 2 "
             "--grid 'N/64+1' --block 64" ON_SIM,
             source, build_path("share/examples/scale.mlir"));
  process_t right = run_lockstep("%s --cuda-flags '-DPAST=0 -std=c++17'", words);
  if (strstr(right.err, "neither was found")) skip();
  assert_exit(right, 0);
  assert_says(1, "4 | if (i < limit(n))", "%s --cuda-flags -DPAST=1", words);
  assert_says(2, "limit.h(2): error", "%s", words);
}

static void nvcc_compiles_cuda(void **state UNUSED) { cuda_is_compiled_by("nvcc"); }
static void nvrtc_compiles_cuda(void **state UNUSED) { cuda_is_compiled_by("nvrtc"); }

static void a_compiler_that_is_not_there_is_unavailable(void **state UNUSED) {
  setenv("LOCKSTEP_CUDA_COMPILER", temporary_path("nvcc"), true);
  assert_says(3, "cannot run", "plan '%s' --grid 1", write_file("k.cu", ""));
}

RUN_TESTS(TEST(inputs_are_buffers_numbers_and_structs),
          TEST(a_fault_has_the_source_line_and_the_ptx_line), TEST(a_kernel_is_held_to_its_spec),
          TEST(nvcc_compiles_cuda), TEST(nvrtc_compiles_cuda),
          TEST(a_compiler_that_is_not_there_is_unavailable))

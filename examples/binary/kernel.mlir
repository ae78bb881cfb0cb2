// A kernel in PTX, as nvcc would make it of
//   extern "C" __global__ void twice(const float *x, float *y, int n)
// It has one parameter for each operand, so each memref is passed as a bare pointer.
module attributes {gpu.container_module} {
  gpu.binary @kernels [#gpu.object<#nvvm.target<chip = "sm_90">, assembly = ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry twice(.param .u64 x, .param .u64 y, .param .u32 n) {\n  .reg .pred %past; .reg .u32 %r<5>; .reg .u64 %a<3>; .reg .f32 %v;\n  mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x;\n  mad.lo.u32 %r3, %r0, %r1, %r2;\n  ld.param.u32 %r4, [n];\n  setp.ge.u32 %past, %r3, %r4;\n  @%past ret;\n  ld.param.u64 %a0, [x]; ld.param.u64 %a1, [y];\n  mul.wide.u32 %a2, %r3, 4;\n  add.u64 %a0, %a0, %a2; add.u64 %a1, %a1, %a2;\n  ld.f32 %v, [%a0];\n  add.f32 %v, %v, %v;\n  st.f32 [%a1], %v;\n  ret;\n}\n">]

  func.func @twice(%x: memref<1000xf32>, %y: memref<1000xf32>) {
    %one = arith.constant 1 : index
    %blocks = arith.constant 4 : index
    %threads = arith.constant 256 : index
    %n = arith.constant 1000 : i32
    gpu.launch_func @kernels::@twice blocks in (%blocks, %one, %one) threads in (%threads, %one, %one)
        args(%x : memref<1000xf32>, %y : memref<1000xf32>, %n : i32)
    return
  }
}

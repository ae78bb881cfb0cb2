lockstep_share(cuda ${CMAKE_CURRENT_SOURCE_DIR}/kernels)

# A test gets the double only by its path, or with tests/cuda/double on LD_LIBRARY_PATH, so no other
# can take it for a GPU.
add_library(fake_cuda MODULE fake_cuda.c)
target_include_directories(fake_cuda PRIVATE ${PROJECT_SOURCE_DIR}/plugins/cuda)
target_link_libraries(fake_cuda PRIVATE lockstep_ptx)
target_link_options(fake_cuda PRIVATE LINKER:-soname,libcuda.so.1)
set_target_properties(fake_cuda PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/cuda)

set(double ${PROJECT_BINARY_DIR}/tests/cuda/double)
file(MAKE_DIRECTORY ${double})
file(CREATE_LINK ../fake_cuda.so ${double}/libcuda.so.1 SYMBOLIC)

# These tests of the cuda backend are quick enough to run on the double. The rest do in
# `scripts/gpu-report --rehearse`. None may be skipped here.
function(lockstep_test_on_double name)
  add_test(NAME ${name}.double COMMAND ${ARGN})
  set_tests_properties(${name}.double PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${double} TIMEOUT 900)
endfunction()
foreach(name conformance gpu_ops search)
  lockstep_test_on_double(${name} ${name}_test cuda)
endforeach()
lockstep_test_on_double(hopper cases_test cuda share/cases/hopper/*)
lockstep_test_on_double(bench bench_gpu --small)
set_tests_properties(bench.double PROPERTIES PASS_REGULAR_EXPRESSION "a call with one launch" LABELS slow)
set_tests_properties(hopper.double PROPERTIES LABELS slow)

add_library(plugin_planted MODULE planted_plugin.c)
target_link_libraries(plugin_planted PRIVATE lockstep_support mlir_headers)
set_target_properties(plugin_planted PROPERTIES PREFIX "" OUTPUT_NAME cuda
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/cuda/planted)

lockstep_test(driver_test.c)
lockstep_test(lowered_test.c sim cuda)
lockstep_test(ptx_test.c)
lockstep_test(search_test.c sim cuda)
lockstep_test(ptxas_test.c)
target_compile_definitions(ptxas_test PRIVATE INSTALLED_TOOLKIT="${PROJECT_SOURCE_DIR}/build-cuda/nvidia/cu13")
set_tests_properties(ptxas PROPERTIES LABELS slow)

find_path(CUDA_INCLUDE_DIR cudaTypedefs.h HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include)
if(CUDA_INCLUDE_DIR)
  lockstep_test(declarations_test.c)
  target_include_directories(declarations_test PRIVATE ${PROJECT_SOURCE_DIR}/plugins/cuda)
  target_include_directories(declarations_test SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
else()
  add_test(NAME declarations COMMAND sh -c "echo 'there is no cuda.h'; exit 77")
  set_tests_properties(declarations PROPERTIES SKIP_RETURN_CODE 77)
endif()

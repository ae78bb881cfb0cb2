lockstep_share(cuda ${CMAKE_CURRENT_SOURCE_DIR}/kernels)

# A test gets the double only by loading it by its path, so no other can take it for a GPU.
add_library(fake_cuda MODULE fake_cuda.c)
target_include_directories(fake_cuda PRIVATE ${PROJECT_SOURCE_DIR}/plugins/cuda)
target_link_libraries(fake_cuda PRIVATE lockstep_support)
target_link_options(fake_cuda PRIVATE LINKER:-soname,libcuda.so.1)
set_target_properties(fake_cuda PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/cuda)

lockstep_test(driver_test.c)
lockstep_test(ptx_test.c)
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

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(lockstep_cuda MODULE ${sources})
lockstep_embed(lockstep_cuda codegen/ptx/unroll_vectors.mlir)
set_target_properties(lockstep_cuda PROPERTIES PREFIX "" OUTPUT_NAME cuda
                                               LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/lockstep)
target_include_directories(lockstep_cuda PRIVATE .)
target_link_libraries(lockstep_cuda PRIVATE lockstep_ir Threads::Threads ${CMAKE_DL_LIBS})
lockstep_export_only_api(lockstep_cuda)

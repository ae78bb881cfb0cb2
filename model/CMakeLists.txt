# A GPU on the CPU. It needs no MLIR, so tests and tools can link it alone.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(lockstep_model STATIC ${sources})
target_include_directories(lockstep_model PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(lockstep_model PUBLIC lockstep_support Threads::Threads)
# Its loops are written for the vectoriser.
set_source_files_properties(machine/tensor_core.c PROPERTIES COMPILE_OPTIONS
                                                             "-O3;-fno-sanitize=all")
set_source_files_properties(machine/fragments.c faults/accesses.c faults/clocks.c
                            PROPERTIES COMPILE_OPTIONS -O3)

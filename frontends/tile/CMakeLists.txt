# Reads CUDA Tile IR bytecode, builds upstream MLIR of it, and watches that run.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(lockstep_tile STATIC ${sources})
target_include_directories(lockstep_tile PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(lockstep_tile PUBLIC lockstep_ir)

# Reads PTX, and runs it on the model. Like that, it needs no MLIR.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(lockstep_ptx STATIC ${sources})
target_link_libraries(lockstep_ptx PUBLIC lockstep_model)
# Their loops over a warp's lanes are written for the vectoriser.
set_source_files_properties(run/engine.c run/addresses.c instructions/memory.c instructions/moves.c
                            instructions/collectives.c PROPERTIES COMPILE_OPTIONS -O3)
set_source_files_properties(instructions/shortcuts.c
                            PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-sanitize=all")
# These run in the rounding mode of their instruction.
set_source_files_properties(instructions/floats.c instructions/conversions.c
                            PROPERTIES COMPILE_OPTIONS -frounding-math)

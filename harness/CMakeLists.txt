# The harness sees only the public API. output/ needs not even that, so the front can do without MLIR.
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET GLOBAL jansson)
pkg_check_modules(minizip REQUIRED IMPORTED_TARGET GLOBAL minizip)
file(GLOB output_sources CONFIGURE_DEPENDS output/*.c)
add_library(lockstep_output STATIC ${output_sources})
target_include_directories(lockstep_output PUBLIC .)
target_link_libraries(lockstep_output PUBLIC lockstep_support PkgConfig::jansson)

# The library has its own copy of calls/, since it exports nothing but the API.
file(GLOB calls_sources CONFIGURE_DEPENDS calls/*.c)
add_library(calls_objects OBJECT ${calls_sources})
target_link_libraries(calls_objects PUBLIC lockstep_output PkgConfig::minizip)
add_library(lockstep_calls STATIC $<TARGET_OBJECTS:calls_objects> profile/profiles.c)
target_link_libraries(lockstep_calls PUBLIC lockstep lockstep_output PkgConfig::minizip)

file(GLOB check_sources CONFIGURE_DEPENDS check/*.c)
target_sources(lockstep PRIVATE ${check_sources})
target_link_libraries(lockstep PRIVATE calls_objects)

file(GLOB common_sources CONFIGURE_DEPENDS command/*.c)
add_library(command_common STATIC ${common_sources})
target_compile_definitions(command_common PRIVATE LOCKSTEP_VERSION="${PROJECT_VERSION}")
target_link_libraries(command_common PUBLIC lockstep_output)

file(GLOB worker_sources CONFIGURE_DEPENDS command/worker/*.c)
add_executable(lockstep_worker ${worker_sources})
set_target_properties(lockstep_worker PROPERTIES OUTPUT_NAME worker
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/lockstep)
# Most of its start-up is the loader looking up MLIR's and LLVM's symbols, so those are searched first.
target_link_options(lockstep_worker PRIVATE LINKER:--no-as-needed)
target_link_libraries(lockstep_worker PRIVATE ${LOCKSTEP_MLIR_SHARED} command_common lockstep_calls)
if(LOCKSTEP_SELF_CONTAINED) # so that users' plugins find them loaded
  target_link_libraries(lockstep_worker PRIVATE alias_MLIR alias_LLVM)
endif()
lockstep_embed(lockstep_worker command/worker/ceilings.mlir)

file(GLOB_RECURSE front_sources CONFIGURE_DEPENDS command/front/*.c)
add_executable(lockstep_command ${front_sources})
set_target_properties(lockstep_command PROPERTIES OUTPUT_NAME lockstep)
target_link_libraries(lockstep_command PRIVATE command_common)
lockstep_embed(lockstep_command command/front/report.css)
add_dependencies(lockstep_command lockstep_worker lockstep_cuda)
if(TARGET lockstep_mlir)
  add_dependencies(lockstep_command alias_MLIR alias_LLVM)
endif()

# The harness sees only the public API.
file(GLOB check_sources CONFIGURE_DEPENDS check/*.c)
add_library(lockstep_check STATIC ${check_sources})
target_include_directories(lockstep_check PUBLIC .)
target_link_libraries(lockstep_check PUBLIC lockstep lockstep_support)

pkg_check_modules(jansson REQUIRED IMPORTED_TARGET GLOBAL jansson)
add_library(command_common STATIC command/options.c command/output.c)
target_include_directories(command_common PUBLIC .)
target_compile_definitions(command_common PRIVATE LOCKSTEP_VERSION="${PROJECT_VERSION}")
target_link_libraries(command_common PUBLIC lockstep_support PkgConfig::jansson)

file(GLOB worker_sources CONFIGURE_DEPENDS command/*.c)
list(FILTER worker_sources EXCLUDE REGEX "/(main|options|output)\\.c$")
add_executable(lockstep_worker ${worker_sources})
set_target_properties(lockstep_worker PROPERTIES OUTPUT_NAME worker
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/lockstep)
target_link_libraries(lockstep_worker PRIVATE command_common lockstep_check)

add_executable(lockstep_command command/main.c)
set_target_properties(lockstep_command PROPERTIES OUTPUT_NAME lockstep)
target_link_libraries(lockstep_command PRIVATE command_common)
add_dependencies(lockstep_command lockstep_worker lockstep_cuda)

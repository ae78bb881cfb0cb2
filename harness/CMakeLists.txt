# The harness sees only the public API.
file(GLOB check_sources CONFIGURE_DEPENDS check/*.c)
add_library(lockstep_check STATIC ${check_sources})
target_include_directories(lockstep_check PUBLIC .)
target_link_libraries(lockstep_check PUBLIC lockstep lockstep_support)

pkg_check_modules(jansson REQUIRED IMPORTED_TARGET GLOBAL jansson)
file(GLOB command_sources CONFIGURE_DEPENDS command/*.c)
add_executable(lockstep_command ${command_sources})
set_target_properties(lockstep_command PROPERTIES OUTPUT_NAME lockstep)
target_link_libraries(lockstep_command PRIVATE lockstep_check PkgConfig::jansson)
add_dependencies(lockstep_command lockstep_cuda)

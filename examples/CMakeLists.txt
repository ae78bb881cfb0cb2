add_executable(example_call call.c)
target_link_libraries(example_call PRIVATE lockstep)
lockstep_share(examples ${CMAKE_CURRENT_SOURCE_DIR})

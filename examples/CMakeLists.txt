foreach(name call check callback)
  add_executable(example_${name} ${name}.c)
  target_link_libraries(example_${name} PRIVATE lockstep)
endforeach()

add_library(example_toy MODULE toy/lower_toy.c)
target_link_libraries(example_toy PRIVATE lockstep mlir)
set_target_properties(example_toy PROPERTIES PREFIX "" OUTPUT_NAME toy
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples/lib)
lockstep_share(examples ${CMAKE_CURRENT_SOURCE_DIR})

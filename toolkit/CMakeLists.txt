# Code without state, which the core, the plugin and the command each compile in.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(lockstep_support STATIC ${support_sources})
target_include_directories(lockstep_support PUBLIC . ${PROJECT_SOURCE_DIR}/core/include)
target_link_libraries(lockstep_support PUBLIC m ${CMAKE_DL_LIBS})

file(GLOB ir_sources CONFIGURE_DEPENDS ir/*.c nest/*.c)
add_library(lockstep_ir STATIC ${ir_sources})
target_link_libraries(lockstep_ir PUBLIC lockstep_support mlir)

# Compiles each file into the target as a NUL-terminated array: copy.mlir becomes copy_mlir.
function(lockstep_embed target)
  foreach(file ${ARGN})
    get_filename_component(path ${file} ABSOLUTE)
    get_filename_component(name ${file} NAME)
    string(MAKE_C_IDENTIFIER ${name} symbol)
    file(READ ${path} hex HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
    set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded/${symbol}.c)
    file(CONFIGURE OUTPUT ${source} CONTENT "const char @symbol@[] = \"@escaped@\";\n" @ONLY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    target_sources(${target} PRIVATE ${source})
  endforeach()
endfunction()

# Copies a folder to share/ in the build folder, where executables find it beside themselves.
function(lockstep_share name folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*)
  set(copy ${PROJECT_BINARY_DIR}/share/${name})
  add_custom_command(OUTPUT ${copy}.stamp DEPENDS ${files}
                     COMMAND ${CMAKE_COMMAND} -E rm -rf ${copy}
                     COMMAND ${CMAKE_COMMAND} -E copy_directory ${folder} ${copy}
                     COMMAND ${CMAKE_COMMAND} -E touch ${copy}.stamp)
  add_custom_target(share_${name} ALL DEPENDS ${copy}.stamp)
endfunction()

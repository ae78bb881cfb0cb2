# What a wheel holds beside the Python files. The package has the layout of an installed tree.
set_target_properties(lockstep PROPERTIES VERSION 0) # a wheel holds no links, so the file has the soname
install(TARGETS lockstep LIBRARY DESTINATION lib NAMELINK_SKIP)
install(PROGRAMS bindings/python/launcher DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME lockstep)
if(NOT LOCKSTEP_SELF_CONTAINED)
  return()
endif()

# RPATH, unlike RUNPATH, holds for what these load in turn, and LD_LIBRARY_PATH does not override it.
function(lockstep_look_in folder)
  set_target_properties(${ARGN} PROPERTIES INSTALL_RPATH $ORIGIN/${folder} INSTALL_RPATH_USE_LINK_PATH OFF)
  foreach(target ${ARGN})
    target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
  endforeach()
endfunction()
lockstep_look_in(. lockstep lockstep_mlir alias_MLIR alias_LLVM)
lockstep_look_in(.. lockstep_worker lockstep_cuda)
lockstep_look_in(../lib lockstep_command)
lockstep_look_in(lib lockstep_python)
install(TARGETS lockstep_mlir alias_MLIR alias_LLVM LIBRARY DESTINATION lib)

# All that Lockstep loads, but for what every Linux system has.
set(carried libjansson.so.4 libminizip.so.1 libzstd.so.1)
foreach(name c_runner_utils runner_utils float16_utils apfloat_wrappers)
  list(APPEND carried libmlir_${name}.so.${LOCKSTEP_LLVM_VERSION})
endforeach()
foreach(name ${carried})
  find_library(found_${name} ${name} HINTS ${LOCKSTEP_LLVM_DIR}/lib REQUIRED)
  file(REAL_PATH ${found_${name}} path)
  install(FILES ${path} DESTINATION lib RENAME ${name})
endforeach()
foreach(package libmlir-22 libllvm22 libjansson4 libminizip1 libzstd1 libxxhash-dev libdlpack-dev)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION licenses RENAME ${package} OPTIONAL)
endforeach()

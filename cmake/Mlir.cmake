# MLIR's own CMake package needs a C++ compiler, and its C API needs only these libraries.
set(LOCKSTEP_LLVM_DIR /usr/lib/llvm-22 CACHE PATH "Where LLVM and MLIR 22 are installed")
if(NOT EXISTS ${LOCKSTEP_LLVM_DIR}/include/mlir-c/IR.h)
  message(FATAL_ERROR "MLIR 22 is not in ${LOCKSTEP_LLVM_DIR}. On Debian, scripts/setup installs it, as does\n"
          "  apt install libmlir-22-dev llvm-22-dev libdlpack-dev libjansson-dev libxxhash-dev libminizip-dev pkg-config\n"
          "Elsewhere, set LOCKSTEP_LLVM_DIR.")
endif()
set(LOCKSTEP_LLVM_VERSION 22.1)

set(LOCKSTEP_MLIR_SHARED ${LOCKSTEP_LLVM_DIR}/lib/libMLIR.so ${LOCKSTEP_LLVM_DIR}/lib/libLLVM.so)
if(LOCKSTEP_SELF_CONTAINED)
  include(cmake/SlimMlir.cmake)
  set(LOCKSTEP_MLIR_SHARED lockstep_mlir)
elseif(LOCKSTEP_QUICK_START AND EXISTS ${LOCKSTEP_LLVM_DIR}/lib/libLLVMX86CodeGen.a)
  include(cmake/SlimMlir.cmake)
endif()

add_library(mlir_headers INTERFACE)
target_include_directories(mlir_headers SYSTEM INTERFACE ${LOCKSTEP_LLVM_DIR}/include)

add_library(mlir INTERFACE)
target_link_libraries(mlir INTERFACE mlir_headers)
foreach(part RegisterEverything Target TransformDialectTransforms Linalg LLVM Func GPU IRDL IR)
  target_link_libraries(mlir INTERFACE ${LOCKSTEP_LLVM_DIR}/lib/libMLIRCAPI${part}.a)
endforeach()
target_link_libraries(mlir INTERFACE ${LOCKSTEP_MLIR_SHARED} -l:libstdc++.so.6 m)

# Exports the symbols that begin with lockstep_, and none of the C API's that are linked in.
function(lockstep_export_only_api target)
  target_link_options(${target} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
  if(NOT LOCKSTEP_SANITIZE) # clang leaves a sanitizer's own symbols to the executable
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
endfunction()

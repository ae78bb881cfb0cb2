# One library of all of MLIR and as much of LLVM as x86-64 and NVPTX need, from their static archives.
# A wheel carries it. It also starts in a fraction of the time of the system's two, since its calls
# into itself are bound when it is linked, and it needs neither Z3 nor ICU.
#
# It has a name of its own, so that it can share a process with any other LLVM. Two empty libraries
# with the system's names lead to it, for plugins that were linked against those.
set(LOCKSTEP_SLIM_DIR ${PROJECT_BINARY_DIR}/lib/lockstep/mlir)

file(GLOB whole ${LOCKSTEP_LLVM_DIR}/lib/libMLIR*.a)
# Tools, their tests, and the C API, which each of our binaries has its own copy of.
list(FILTER whole EXCLUDE REGEX
     "/libMLIR[^/]*(Test|Lsp|Query|OptMain|OptLib|TableGen|Tblgen|JitRunner|Reduce|CAPI|PDLL[AOPC])[^/]*$")
foreach(part Analysis BitReader BitWriter Core IRReader Linker Object OrcJIT Passes Target TargetParser ipo
             X86AsmParser X86CodeGen X86Desc X86Info NVPTXCodeGen NVPTXDesc NVPTXInfo)
  list(APPEND whole ${LOCKSTEP_LLVM_DIR}/lib/libLLVM${part}.a)
endforeach()
file(GLOB as_needed ${LOCKSTEP_LLVM_DIR}/lib/libLLVM*.a)
list(REMOVE_ITEM as_needed ${whole})

# Some of MLIR initialises every target, which would bring them all in.
file(STRINGS ${LOCKSTEP_LLVM_DIR}/include/llvm/Config/Targets.def targets REGEX "^LLVM_TARGET\\(")
list(FILTER targets EXCLUDE REGEX "X86|NVPTX")
list(TRANSFORM targets REPLACE "LLVM_TARGET\\((.*)\\)" "\\1")
set(stubs "")
foreach(target ${targets})
  foreach(part Target TargetInfo TargetMC AsmPrinter AsmParser Disassembler)
    string(APPEND stubs "void LLVMInitialize${target}${part}(void) {}\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT slim/other_targets.c CONTENT "${stubs}")
file(CONFIGURE OUTPUT slim/alias.c CONTENT "void lockstep_alias(void) {}\n")
file(CONFIGURE OUTPUT slim/alias.map CONTENT "LLVM_${LOCKSTEP_LLVM_VERSION} { local: *; };\n")

add_library(lockstep_mlir SHARED ${PROJECT_BINARY_DIR}/slim/other_targets.c)
target_link_libraries(lockstep_mlir PRIVATE -Wl,--whole-archive ${whole} -Wl,--no-whole-archive
                      -Wl,--start-group ${as_needed} -Wl,--end-group -l:libstdc++.so.6 -l:libzstd.so.1 z m)
target_link_options(lockstep_mlir PRIVATE LINKER:-Bsymbolic,--gc-sections,--no-undefined,--strip-all)

foreach(name MLIR LLVM)
  add_library(alias_${name} SHARED ${PROJECT_BINARY_DIR}/slim/alias.c)
  set_target_properties(alias_${name} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${LOCKSTEP_LLVM_VERSION})
  target_link_libraries(alias_${name} PRIVATE lockstep_mlir)
  target_link_options(alias_${name} PRIVATE LINKER:--no-as-needed,--version-script=${PROJECT_BINARY_DIR}/slim/alias.map)
endforeach()
set_target_properties(lockstep_mlir alias_MLIR alias_LLVM PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${LOCKSTEP_SLIM_DIR}
                      C_VISIBILITY_PRESET default)

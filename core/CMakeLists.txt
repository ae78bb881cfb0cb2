file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c ${PROJECT_SOURCE_DIR}/library/*.c ${PROJECT_SOURCE_DIR}/backends/*.c)
add_library(lockstep SHARED ${sources})
lockstep_embed(lockstep mlir/copy.mlir mlir/scripts.mlir mlir/track.mlir)
set_target_properties(lockstep PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_include_directories(lockstep PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> PRIVATE . ${PROJECT_SOURCE_DIR}/backends)
target_compile_definitions(lockstep PRIVATE LOCKSTEP_VERSION="${PROJECT_VERSION}"
                                            LOCKSTEP_LLVM_LIB="${LOCKSTEP_LLVM_DIR}/lib"
                                            LOCKSTEP_LLVM_VERSION="${LOCKSTEP_LLVM_VERSION}")
target_link_libraries(lockstep PRIVATE lockstep_ir lockstep_ptx lockstep_tile Threads::Threads ${CMAKE_DL_LIBS})
# Its worker threads outlive every handle.
target_link_options(lockstep PRIVATE LINKER:-z,nodelete)
lockstep_export_only_api(lockstep)

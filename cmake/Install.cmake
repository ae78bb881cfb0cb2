# The installed tree has the build folder's layout, and can be moved as that can.
include(CMakePackageConfigHelpers)

set_target_properties(lockstep lockstep_cuda lockstep_worker lockstep_command PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
set_target_properties(lockstep_worker PROPERTIES INSTALL_RPATH "$ORIGIN/..")
install(TARGETS lockstep_command DESTINATION bin)
install(TARGETS lockstep_worker lockstep_cuda DESTINATION lib/lockstep)
if(SKBUILD)
  # A wheel holds no links, so the file itself has the soname.
  set_target_properties(lockstep PROPERTIES VERSION 0)
  install(TARGETS lockstep LIBRARY DESTINATION lib NAMELINK_SKIP)
  return()
endif()

install(TARGETS lockstep EXPORT lockstep DESTINATION lib INCLUDES DESTINATION include)
install(DIRECTORY core/include/lockstep DESTINATION include)
install(EXPORT lockstep NAMESPACE lockstep:: FILE lockstep-targets.cmake DESTINATION lib/cmake/lockstep)
get_target_property(LOCKSTEP_MLIR_LIBRARIES mlir INTERFACE_LINK_LIBRARIES)
list(REMOVE_ITEM LOCKSTEP_MLIR_LIBRARIES mlir_headers)
configure_file(cmake/lockstep-config.cmake.in lockstep-config.cmake @ONLY)
configure_file(cmake/lockstep.pc.in lockstep.pc @ONLY)
write_basic_package_version_file(lockstep-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/lockstep-config.cmake ${PROJECT_BINARY_DIR}/lockstep-config-version.cmake
        DESTINATION lib/cmake/lockstep)
install(FILES ${PROJECT_BINARY_DIR}/lockstep.pc DESTINATION lib/pkgconfig)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Lockstep project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Compiles MLIR kernels for the CPU and the GPU, and cross-checks them")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6, libstdc++6, libmlir-22, libllvm22, libjansson4, zlib1g, libdlpack-dev")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libmlir-22-dev)
include(CPack)

# Builds against an installed Lockstep: cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.22)
project(plain_backend LANGUAGES C)

find_package(lockstep REQUIRED)
add_library(plain MODULE plain.c)
target_link_libraries(plain PRIVATE lockstep::plugin)
set_target_properties(plain PROPERTIES PREFIX "" C_VISIBILITY_PRESET hidden)

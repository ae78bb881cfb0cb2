# For distributions without MLIR 22: `micromamba create -f environment.yml`, then build inside it.
name: lockstep
channels: [conda-forge]
dependencies:
  - mlir=22
  - llvmdev=22
  - c-compiler
  - cmake
  - ninja
  - pkg-config
  - dlpack
  - jansson
  - xxhash
  - zlib

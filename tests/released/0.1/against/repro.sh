#!/bin/sh
# A Lockstep reproducer, format 1.
cd "$(dirname "$0")" && "$(command -v lockstep || echo /usr/bin/lockstep)" check kernel.mlir --against spec.mlir --backend sim --input arg0.npy "$@"

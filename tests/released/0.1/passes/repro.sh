#!/bin/sh
# A Lockstep reproducer, format 1.
cd "$(dirname "$0")" && "$(command -v lockstep || echo /usr/bin/lockstep)" check kernel.mlir --transform transform.mlir --backend ref --pipeline convert-math-to-llvm --input arg0.npy "$@"

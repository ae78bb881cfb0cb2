#!/bin/sh
# A Lockstep reproducer, format 1.
cd "$(dirname "$0")" && "$(command -v lockstep || echo /usr/bin/lockstep)" check kernel.mlir --backend sim --input arg0.npy --input arg1.npy "$@"

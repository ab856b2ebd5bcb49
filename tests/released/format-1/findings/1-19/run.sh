#!/bin/sh
# Runs the kernel at each level of optimisation below. Exits 0 only if the last run is right.
# Set PTXAS or NVCC to try another toolchain.
set -e
cd "$(dirname "$0")"
"${NVCC:-nvcc}" main.cu -o main
for level in 0 3; do
    echo "-O$level:"
    "${PTXAS:-ptxas}" -arch=sm_90 -O$level kernel.ptx -o kernel.cubin
    status=0
    ./main kernel.cubin || status=$?
done
exit $status

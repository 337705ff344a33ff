"""All that kigi takes from Numba's private parts, which is why `pyproject.toml` caps its version.

Numba would optimise each function, turn it into machine code, and do both again inside every
caller. Here a kernel and all that it calls are typed (`functions`), written into one LLVM module
(`lowering`, `calls`, `wrapper`) and optimised once (`kernels`). `cache` keeps the result on disk,
and `backlog` shares the parts of a large kernel with a second process.
"""

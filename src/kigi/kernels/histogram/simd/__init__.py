"""The innermost loops, as the vector and unrolled instructions that LLVM would not find."""

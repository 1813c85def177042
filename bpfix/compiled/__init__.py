"""What the kernels are built from. Only this folder imports Numba, and only through its public interface.

jit, kernels, cache    compiling functions, calling them from Python, and keeping their machine code on disk
threads                running them on all cores, and stopping them
arithmetic, packs      the number type of the kernels, in plain Python; `instructions` is its compiled form
lanes, signed, random  what kernels do with those numbers

With NUMBA_DISABLE_JIT=1 nothing is compiled and no thread is started, so a debugger can step through them.
"""

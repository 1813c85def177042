"""Private Numba code: arrays in, arrays out, nothing checked. `bpfix.inference` is its public face."""

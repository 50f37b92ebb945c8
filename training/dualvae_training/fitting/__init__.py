"""The numerical fits, which need only torch, numpy, scipy and numba."""

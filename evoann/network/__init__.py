"""Training one network. The only package that imports numba."""

"""Sparse networks, whose genes are single links. A run's small network is one."""

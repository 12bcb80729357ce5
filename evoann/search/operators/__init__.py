"""Sampling, mutation and crossover, for each part of a genome."""

"""Radial networks: a linear term, and units that answer a row by its distance from their centres."""

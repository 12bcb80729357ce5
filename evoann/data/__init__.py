"""A table as numbers: its inputs, its spectrum, and which rows belong together."""

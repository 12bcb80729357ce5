"""A model as a file that works without evoann."""

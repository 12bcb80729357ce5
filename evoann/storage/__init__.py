"""Writing files safely: whole or not at all, with no pickle, and with text that stays text."""

"""The search for derived inputs: a cheap score guides genetic programming, and networks confirm what it finds."""

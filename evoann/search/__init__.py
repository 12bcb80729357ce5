"""The search: one loop and one evaluator for every strategy. `search.py` is the way in."""

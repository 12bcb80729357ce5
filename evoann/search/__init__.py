"""The search: one loop and one evaluator for every strategy."""

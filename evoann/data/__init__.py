"""From a table to numbers: the schema of its inputs, their codings, and folds."""

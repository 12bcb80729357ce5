"""A table as numbers, its folds and codings, the genome, and the finished model. It needs no compiler."""

"""The steps of a model, the codings of its inputs, and the finished ensemble. It needs no compiler."""

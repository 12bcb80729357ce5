"""scikit-learn's interface, to the search and to one backpropagation network."""

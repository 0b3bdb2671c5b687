"""Functions of each element, and the activations."""

"""Random generators, and the draws that are made from them."""

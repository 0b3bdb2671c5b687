"""Sums of products: matrix products, `einsum` and convolutions."""

"""Sampled signals: Fourier transforms, finite differences, interpolation and polynomials."""

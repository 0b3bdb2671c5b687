"""Architectures, as plain compositions of the public interface."""

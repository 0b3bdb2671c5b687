"""Training steps, timed against PyTorch and JAX: `python -m tinygrad_hw.experiments.benchmark`."""

"""Turning a call into a `Subject`, whether its gradient is the engine's, PyTorch's, JAX's or hand-written."""

"""Where NumPy and PyTorch differ: second names, and which library's meaning a call gets."""

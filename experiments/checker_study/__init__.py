"""Measuring the gradient checker, on planted faults and on true rules."""

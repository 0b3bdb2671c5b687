"""Data sets, training, studies, plots, benchmarks and the command line."""

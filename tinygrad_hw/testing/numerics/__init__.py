"""Running a function in float64, and comparing its backward pass with finite differences."""

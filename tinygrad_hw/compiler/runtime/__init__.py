"""Running a compiled step: finding its version, handing it arrays, and keeping its state."""

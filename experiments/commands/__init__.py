"""One module for each command of `tinygrad-hw`: its flags, and what it prints and writes."""

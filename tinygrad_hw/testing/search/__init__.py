"""`check_property`: drawing examples, shrinking a failure, and writing it as a program."""

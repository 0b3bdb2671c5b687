"""Steps whose sizes vary from call to call. docs/varying-sizes.md says what users see."""

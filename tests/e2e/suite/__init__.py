"""The tests' own machinery does what it claims."""

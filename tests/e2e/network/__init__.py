"""End-to-end tests of egress. Every server runs in the namespace of the test that starts it."""

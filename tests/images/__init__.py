"""Real images from a real registry. `make test-images` builds them first, with build-images."""

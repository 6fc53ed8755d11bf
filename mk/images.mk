# Pulls and runs real images: Debian with Python, and a musl root, from a real registry on loopback.
# Building them takes minutes, so this is not a part of `make test`. They stay in the build folder.
.PHONY: images test-images
images:
	@$(INSTALL_LONG)
	tools/as-root tests/images/build-images $(BUILD)/images

test-images: images
	@$(MAKE) -s $(PARALLEL) all guests
	$(PRIVILEGED) env AMBIT_TEST_STRICT=1 AMBIT_TEST_SEEDS=200 AMBIT_TEST_PATIENCE=300 \
		$(PYTEST) tests/images tests/e2e/pull

bench: images

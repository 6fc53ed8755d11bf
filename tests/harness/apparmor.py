"""AppArmor 4's parser, which tests/packaging/unpack-apparmor has put in the build directory."""

from harness import BUILD


def parser():
    """The words that start it, with its own C library and includes, and no cache."""
    root = BUILD / "apparmor"
    (loader,) = root.glob("usr/lib/*/ld-linux*")
    return [loader, "--library-path", loader.parent, root / "usr/sbin/apparmor_parser",
            "--config-file=/dev/null", "--skip-cache", "--base", root / "etc/apparmor.d"]

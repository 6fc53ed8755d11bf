"""What the packaging tests share."""

import subprocess

from harness import BUILD, PATIENCE, REPOSITORY, SYSTEM_PATH


def tool(*command, **keywords):
    keywords.setdefault("env", {"PATH": SYSTEM_PATH})
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                            timeout=PATIENCE, **keywords)
    print(result.stdout, result.stderr)
    return result


def make(*words):
    """In the checkout, whose programs are taken as they are."""
    return tool("make", "-s", "-C", REPOSITORY, f"BUILD={BUILD}", "--assume-old=all", *words)


def files_in(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if not path.is_dir()}

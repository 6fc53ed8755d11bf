"""Counts the words of a text."""

import re
from collections import Counter


def count_words(text: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", text.lower()))

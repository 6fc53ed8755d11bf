import unittest

from wordcount import count_words


class CountWords(unittest.TestCase):
    def test_ignores_case_and_punctuation(self) -> None:
        self.assertEqual(count_words("Tea, tea; TEA!"), {"tea": 3})

    def test_finds_nothing_in_an_empty_text(self) -> None:
        self.assertEqual(count_words(""), {})

import unittest

from prices import discounted


class PricesTest(unittest.TestCase):
    def test_a_discount_lowers_the_price(self) -> None:
        self.assertEqual(discounted(200, 10), 180)

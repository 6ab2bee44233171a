import unittest

from shipping import shipping_fee, total


class ShippingAcceptanceTest(unittest.TestCase):
    def test_one_cent_short(self):
        self.assertEqual(shipping_fee(4999), 495)

    def test_at_the_threshold(self):
        self.assertEqual(shipping_fee(5000), 0)

    def test_large_order(self):
        self.assertEqual(total([(4000, 3)]), 12000)

    def test_small_express_order(self):
        self.assertEqual(total([(100, 1)], express=True), 1300)

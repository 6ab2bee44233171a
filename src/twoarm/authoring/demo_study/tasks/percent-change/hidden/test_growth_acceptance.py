import unittest

from growth import percent_change


class GrowthAcceptanceTest(unittest.TestCase):
    def test_fall(self):
        self.assertEqual(percent_change(200, 150), -25)

    def test_fall_to_nothing(self):
        self.assertEqual(percent_change(40, 0), -100)

    def test_smaller_loss_is_a_rise(self):
        self.assertEqual(percent_change(-50, -25), 50)

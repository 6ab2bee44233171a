import unittest

from bills import shares


class BillsAcceptanceTest(unittest.TestCase):
    def test_even_split(self):
        self.assertEqual(shares(900, 3), [300, 300, 300])

    def test_three_cents_left_over(self):
        self.assertEqual(shares(1003, 4), [251, 251, 251, 250])

    def test_alone(self):
        self.assertEqual(shares(799, 1), [799])

import unittest

from averages import median


class AveragesAcceptanceTest(unittest.TestCase):
    def test_two_values(self):
        self.assertEqual(median([10, 20]), 15)

    def test_unsorted_and_uneven(self):
        self.assertEqual(median([40, 1, 7, 100, 2, 12]), 9.5)

    def test_one_value(self):
        self.assertEqual(median([8]), 8)

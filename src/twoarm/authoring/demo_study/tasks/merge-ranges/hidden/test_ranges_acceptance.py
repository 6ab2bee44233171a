import unittest

from ranges import downloaded, merge


class RangesAcceptanceTest(unittest.TestCase):
    def test_range_inside_another(self):
        self.assertEqual(merge([(1, 10), (2, 3)]), [(1, 10)])

    def test_touching(self):
        self.assertEqual(merge([(0, 5), (5, 9), (9, 12)]), [(0, 12)])

    def test_overlap_counts_once(self):
        self.assertEqual(downloaded([(0, 10), (5, 15)]), 15)

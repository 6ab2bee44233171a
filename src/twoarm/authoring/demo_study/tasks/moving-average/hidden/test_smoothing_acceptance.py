import unittest

from smoothing import moving_average


class SmoothingAcceptanceTest(unittest.TestCase):
    def test_width_one(self):
        self.assertEqual(moving_average([5, 1, 9], 1), [5, 1, 9])

    def test_one_window(self):
        self.assertEqual(moving_average([1, 2, 6], 3), [3])

    def test_width_three(self):
        self.assertEqual(moving_average([3, 0, 6, 9, 0], 3), [3, 5, 5])

import unittest

from retries import delays, should_retry


class RetriesAcceptanceTest(unittest.TestCase):
    def test_longest_delay(self):
        self.assertEqual(delays(7), [1, 2, 4, 8, 16, 30, 30])

    def test_other_factor(self):
        self.assertEqual(delays(3, first=2, factor=3), [2, 6, 18])

    def test_rate_limit(self):
        self.assertIs(should_retry(429, 4), True)

import unittest

from durations import to_seconds, to_text


class DurationsAcceptanceTest(unittest.TestCase):
    def test_exactly_an_hour(self):
        self.assertEqual(to_text(3600), "1:00:00")

    def test_several_hours(self):
        self.assertEqual(to_text(10799), "2:59:59")

    def test_round_trip(self):
        self.assertEqual(to_seconds(to_text(45296)), 45296)

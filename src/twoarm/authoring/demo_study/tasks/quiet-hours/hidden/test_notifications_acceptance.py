import unittest

from notifications import delivery_hour, is_quiet


class NotificationsAcceptanceTest(unittest.TestCase):
    def test_whole_night(self):
        self.assertEqual([hour for hour in range(24) if is_quiet(hour, 22, 3)], [0, 1, 2, 22, 23])

    def test_daytime_window(self):
        self.assertEqual([hour for hour in range(24) if is_quiet(hour, 9, 12)], [9, 10, 11])

    def test_early_message_waits(self):
        self.assertEqual(delivery_hour(4, 22, 7), 7)

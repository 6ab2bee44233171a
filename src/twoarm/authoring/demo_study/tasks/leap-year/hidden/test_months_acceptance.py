import unittest

from months import is_leap, is_valid_date


class MonthsAcceptanceTest(unittest.TestCase):
    def test_most_centuries_are_common_years(self):
        self.assertEqual([is_leap(year) for year in (1800, 1900, 2100)], [False, False, False])

    def test_every_fourth_century_leaps(self):
        self.assertEqual([is_leap(year) for year in (1600, 2000, 2400)], [True, True, True])

    def test_day_past_the_end_of_the_month(self):
        self.assertIs(is_valid_date(2023, 6, 31), False)

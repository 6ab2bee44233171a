import unittest

from cards import is_valid


class CardsAcceptanceTest(unittest.TestCase):
    def test_odd_length(self):
        self.assertIs(is_valid("3782 822463 10005"), True)

    def test_one_check_digit_fits(self):
        self.assertEqual([digit for digit in "0123456789" if is_valid("7992739871" + digit)], ["3"])

    def test_swapped_digits(self):
        self.assertIs(is_valid("5555 5555 5554 5444"), False)

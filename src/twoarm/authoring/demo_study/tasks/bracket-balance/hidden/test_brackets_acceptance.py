import unittest

from brackets import is_balanced, unwrap


class BracketsAcceptanceTest(unittest.TestCase):
    def test_empty(self):
        self.assertIs(is_balanced(""), True)

    def test_closer_first(self):
        self.assertIs(is_balanced(")("), False)

    def test_outer_bracket_unclosed(self):
        self.assertIs(is_balanced("[(a)"), False)

    def test_two_groups_stay_wrapped(self):
        self.assertEqual(unwrap("(a) + (b)"), "(a) + (b)")

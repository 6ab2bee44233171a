import unittest

from tags import flatten, most_used


class TagsAcceptanceTest(unittest.TestCase):
    def test_deep_nesting(self):
        self.assertEqual(flatten([[["A"], "B"], "C"]), ["a", "b", "c"])

    def test_empty_group(self):
        self.assertEqual(flatten(["a", []]), ["a"])

    def test_groups_are_counted(self):
        self.assertEqual(most_used(flatten([["x", "y"], ["Y"]]), 1), ["y"])

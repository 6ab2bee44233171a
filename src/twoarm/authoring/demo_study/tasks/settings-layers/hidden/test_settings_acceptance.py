import unittest

from settings import lookup, merge


class SettingsAcceptanceTest(unittest.TestCase):
    def test_rest_of_section_is_kept(self):
        self.assertEqual(
            merge({"log": {"level": 1, "keep": 7}}, {"log": {"level": 3}}), {"log": {"level": 3, "keep": 7}}
        )

    def test_deep_section(self):
        self.assertEqual(lookup(merge({"a": {"b": {"c": 1}}}, {"a": {"b": {"c": 2}}}), "a.b.c"), 2)

    def test_value_replaces_section(self):
        self.assertEqual(merge({"cache": {"size": 5}}, {"cache": None}), {"cache": None})

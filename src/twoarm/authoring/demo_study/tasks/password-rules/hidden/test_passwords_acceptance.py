import unittest

from passwords import problems


class PasswordsAcceptanceTest(unittest.TestCase):
    def test_digits_alone(self):
        self.assertEqual(problems("1234567890", "ada"), ["needs a letter and a digit"])

    def test_long_run_of_letters(self):
        self.assertEqual(problems("x" * 30, "ada"), ["needs a letter and a digit"])

    def test_shortest_allowed(self):
        self.assertEqual(problems("abcdefghi1", "ada"), [])

    def test_empty(self):
        self.assertEqual(problems("", "ada"), ["too short", "needs a letter and a digit"])

import unittest

from logs import is_shown


class LogsAcceptanceTest(unittest.TestCase):
    def test_muted_source(self):
        self.assertIs(is_shown("ERROR db: disk full", muted=["db"]), False)

    def test_several_muted(self):
        self.assertIs(is_shown("WARNING mail: slow", muted=["db", "web"]), True)

    def test_level_applies_while_muting(self):
        self.assertIs(is_shown("INFO web: up", "ERROR", ["db"]), False)

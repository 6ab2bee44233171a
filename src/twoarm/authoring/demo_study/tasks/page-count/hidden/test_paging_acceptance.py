import unittest

from paging import has_next, page_count


class PagingAcceptanceTest(unittest.TestCase):
    def test_counts(self):
        self.assertEqual([page_count(total, 4) for total in (0, 1, 4, 5, 8, 9)], [0, 1, 1, 2, 2, 3])

    def test_next_page_is_partial(self):
        self.assertIs(has_next(21, 2, 10), True)

    def test_last_page(self):
        self.assertIs(has_next(21, 3, 10), False)

import unittest

from bookings import can_book, overlaps


class BookingsAcceptanceTest(unittest.TestCase):
    def test_touching_in_either_order(self):
        self.assertEqual([overlaps((1, 2), (2, 3)), overlaps((2, 3), (1, 2))], [False, False])

    def test_partial_overlap(self):
        self.assertEqual([overlaps((1, 4), (3, 6)), overlaps((3, 6), (1, 4))], [True, True])

    def test_same_slot(self):
        self.assertIs(can_book([(9, 10)], (9, 10)), False)

    def test_gap_is_filled_exactly(self):
        self.assertIs(can_book([(9, 10), (12, 13)], (10, 12)), True)

import unittest

from boxes import area, bounding_box


class BoxesAcceptanceTest(unittest.TestCase):
    def test_one_point(self):
        self.assertEqual(bounding_box([(2, 7)]), (2, 7, 2, 7))

    def test_negative_coordinates(self):
        self.assertEqual(bounding_box([(-3, 8), (1, -2)]), (-3, -2, 1, 8))

    def test_area_of_a_tall_shape(self):
        self.assertEqual(area(bounding_box([(0, 0), (2, 10)])), 20)

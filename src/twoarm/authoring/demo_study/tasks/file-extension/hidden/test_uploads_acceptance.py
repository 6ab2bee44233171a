import unittest

from uploads import extension, is_image


class UploadsAcceptanceTest(unittest.TestCase):
    def test_last_extension_counts(self):
        self.assertEqual(extension("backup.tar.gz"), "gz")

    def test_image_type_in_the_middle(self):
        self.assertIs(is_image("cat.png.zip"), False)

    def test_hidden_file(self):
        self.assertEqual(extension("home/.profile"), "")

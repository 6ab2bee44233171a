"""The test, its interval and power: numbers in, numbers out."""

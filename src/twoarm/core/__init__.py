"""What every other package needs: errors, money, the clock, files, git and JSON."""

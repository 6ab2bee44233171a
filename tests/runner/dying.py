"""The real command, killed at its nth write boundary: `dying.py N ARGUMENTS`. With 0, it prints how many there are."""

import atexit
import os
import signal
import sys

from twoarm.cli.main import main

fatal, passed = int(sys.argv.pop(1)), 0
real_write = os.write


def boundary():
    global passed
    passed += 1
    if passed == fatal:
        os.kill(os.getpid(), signal.SIGKILL)


def watched(call):
    def around(*arguments):
        boundary()
        return call(*arguments)

    return around


def write_in_halves(descriptor, content):
    if b"twoarm-journal" not in content:
        return real_write(descriptor, content)
    boundary()
    written = real_write(descriptor, content[: len(content) // 2])
    boundary()
    return written + real_write(descriptor, content[written:])


os.write, os.fsync, os.replace = write_in_halves, watched(os.fsync), watched(os.replace)
atexit.register(lambda: print(passed, file=sys.stderr))
main()

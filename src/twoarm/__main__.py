"""Where the command starts."""

import os
import signal


def main() -> None:
    # Until a command can answer Ctrl-C itself nothing is under way, so the process ends quietly.
    if (handler := signal.getsignal(signal.SIGINT)) is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    from twoarm.cli.main import main as command

    signal.signal(signal.SIGINT, handler)
    command(prog_name="twoarm")


if __name__ == "__main__":
    main()

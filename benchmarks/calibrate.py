"""How often verdicts and decisions are right, in simulated trials.

Prints the tables of docs/method.md, and exits 1 if a target is missed by more than simulation error.
"""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor

import calibration_decisions
import calibration_forecasts
import calibration_tests

PARTS = {
    "decisions": calibration_decisions.calibrate,
    "forecasts": calibration_forecasts.calibrate,
    "exact": calibration_tests.exact,
    "score": calibration_tests.score,
    "sign_flip": calibration_tests.sign_flip,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="may be repeated; default: all")
    parser.add_argument("--trials", type=int, default=2000, help="for each design; some get fewer")
    parser.add_argument("--each", action="store_true", help="print a row for every design")
    parser.add_argument("--processes", type=int, help="default: one for each core")
    options, missed = parser.parse_args(), []
    with ProcessPoolExecutor(options.processes) as pool:
        for name in options.part or PARTS:
            missed += PARTS[name](options.trials, pool.map, options.each)
    print(f"{sum(os.times()[:4]):.0f} s of CPU")
    print("\n".join(missed) or "Every target is met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())

"""Fetches a program that the checks need, and prints its folder."""

import argparse
import sys

from .releases import ToolchainError
from .toolchain import Download, provide

TOOLS = {
    "actionlint": Download(
        "actionlint-1.7", "actionlint 1.7", ("actionlint=1.7",), "under 0.1 GB on disk", "MIT"
    ),
    "pocl": Download("pocl-7.1", "PoCL 7.1", ("pocl-cpu=7.1",), "about 0.5 GB on disk", "MIT"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=TOOLS)
    try:
        print(provide(TOOLS[parser.parse_args().tool]))
    except ToolchainError as error:
        sys.exit(f"sycl_algos: {error}")


if __name__ == "__main__":
    main()

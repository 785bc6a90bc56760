import argparse
import sys

from ._doctor import doctor


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m sycl_algos")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("doctor", help="list the devices, try each, and say what is missing")
    parser.parse_args()
    return doctor()


if __name__ == "__main__":
    sys.exit(main())

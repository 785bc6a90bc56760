import argparse
import runpy
import sys
from pathlib import Path

from . import patch_dpnp
from ._system.doctor import doctor
from ._system.selftest import selftest


def run(script: Path, arguments: list[str]) -> int:
    """As `python script arguments`, with dpnp patched."""
    if not script.exists():
        sys.exit(f"sycl_algos: there is no script {str(script)!r}")
    patch_dpnp()
    sys.argv = [str(script), *arguments]
    if not getattr(sys.flags, "safe_path", sys.flags.isolated):
        sys.path[0] = str(script.resolve().parent)
    runpy.run_path(str(script), run_name="__main__")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m sycl_algos")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("doctor", help="list the devices, try each, and say what is missing")
    test = commands.add_parser("selftest", help="check every primitive on a device against NumPy")
    test.add_argument(
        "--device", metavar="FILTER", help="such as cpu or cuda:gpu (default: dpctl's choice)"
    )
    test.add_argument("--junit", metavar="FILE", type=Path, help="also write a JUnit XML report")
    tuner = commands.add_parser("tune", help="find the fastest numbers for a device, and save them")
    tuner.add_argument("--device", metavar="FILTER", help="as for selftest")
    script = commands.add_parser("run", help="run a script with dpnp's functions made fast")
    script.add_argument("script", type=Path)
    script.add_argument("arguments", nargs="*", help="the script's own")
    # All that follows a script's name is the script's, even `--` and `-h`.
    own = sys.argv[1:3] if sys.argv[1:2] == ["run"] else sys.argv[1:]
    options = parser.parse_args(own)
    if options.command == "run":
        return run(options.script, sys.argv[3:])
    if options.command == "tune":
        from ._tuning.command import tune  # the others need not wait for its imports

        return tune(options.device)
    return doctor() if options.command == "doctor" else selftest(options.device, options.junit)


if __name__ == "__main__":
    sys.exit(main())

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def python(*arguments, launcher=(), timeout=900, **environment):
    """Runs a fresh interpreter, which must find the CPU device by itself."""
    inherited = {name: value for name, value in os.environ.items() if name != "OCL_ICD_FILENAMES"}
    path = os.pathsep.join([str(ROOT), str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")])
    return subprocess.run(
        list(map(str, [*launcher, sys.executable, *arguments])),
        env=inherited | {"PYTHONPATH": path} | environment,
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=timeout,
    )


def ended_quietly(process):
    """The CPU's driver of 2024 warns of any processor that is newer than itself."""
    said = process.stderr.replace("SYCL CPU RT Warning: Unknown host CPU.\n", "")
    assert (process.returncode, said) == (0, ""), process


def succeeded(process):
    assert process.returncode == 0, process.stdout + process.stderr[-3000:]
    return process.stdout

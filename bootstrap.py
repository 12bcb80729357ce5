"""Installs evoann into its own .venv beside this file, then runs it. Needs only Python 3.11 or newer.

python bootstrap.py search wine    # any evoann command
python bootstrap.py test           # the tests
"""

import os
import subprocess
import sys
import venv
from pathlib import Path
from zlib import crc32

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# Each file stays in one process, which then makes the runs that its tests share only once.
PYTEST = ["pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile"]
# Those processes fill the cores, so a search takes more than one only where its test asks.
ONE_CORE = {"NUMBA_NUM_THREADS": "1"}


def install(extras: str) -> None:
    """Once for each version of pyproject.toml."""
    done = ENVIRONMENT / f"installed{extras}-{crc32((ROOT / 'pyproject.toml').read_bytes() + bytes(ROOT)):08x}"
    if not done.exists():
        print(f"Installing evoann into {ENVIRONMENT}. This happens once, and takes a minute or two.", file=sys.stderr)
        if not any(PYTHON.parent.glob("pip*")):  # an environment that the user made is kept
            venv.create(ENVIRONMENT, with_pip=True)
        if subprocess.call(
            [PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".{extras}"], cwd=ROOT, stdout=sys.stderr
        ):
            sys.exit("The installation failed; pip's reason is above.")
        done.touch()


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("evoann needs Python 3.11 or newer. Run this file with one.")
    testing = arguments[:1] == ["test"]
    install("[test]" if testing else "")
    command = [*PYTEST, *arguments[1:]] if testing else ["evoann", *arguments]
    options = {"cwd": ROOT, "env": os.environ | ONE_CORE} if testing else {}
    process = subprocess.Popen([PYTHON, "-m", *command], **options)
    while True:
        try:
            return process.wait()
        except KeyboardInterrupt:  # the child gets Ctrl-C too, and needs a moment to save its run
            continue


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

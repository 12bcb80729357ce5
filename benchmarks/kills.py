"""Kills a run at random moments, resumes it each time, and checks that it ends as an unbroken run does.

python benchmarks/kills.py [KILLS]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import evoann

SEARCH = ["search", "soy-sauce", "--evaluations", "30", "--out"]
# Checkpoints come far more often than usual, so that many kills land inside a write.
PROGRAM = "import evoann.experiment.searches as s, evoann.cli.main as m; s.CHECKPOINT_SECONDS = 0.05; m.main()"


def launch(*arguments):
    return subprocess.Popen(
        [sys.executable, "-c", PROGRAM, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def outcome(folder):
    run = evoann.open_run(folder)
    histories = [run.state(name).history for name in run.searches()]
    return histories, run.held_out().predictions.tolist(), run.model().evaluate(run.sample()).tolist()


def main(wanted):
    rng, kills, runs = np.random.default_rng(0), 0, 0
    with tempfile.TemporaryDirectory() as root:
        began = time.perf_counter()
        launch(*SEARCH, whole := Path(root, "whole")).wait()
        seconds = time.perf_counter() - began
        while kills < wanted:
            folder, runs = Path(root, str(runs)), runs + 1
            while True:
                process = launch("resume", folder) if (folder / "run.json").exists() else launch(*SEARCH, folder)
                try:
                    assert process.wait(rng.uniform(0.2, 0.7) * seconds) == 0
                    break
                except subprocess.TimeoutExpired:
                    process.kill()
                    process.wait()
                    kills += 1
            assert outcome(folder) == outcome(whole) and (folder / "report.html").exists()
    print(f"{kills} kills in {runs} runs, and every run ended with the unbroken run's result")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50)

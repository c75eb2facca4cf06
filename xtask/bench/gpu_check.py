"""Checks lungaug on a GPU, trains on it, and times it beside PyTorch. It needs PyTorch, and no network.

Each part is a process of its own with a share of the time, so that one that fails or hangs does not stop the rest.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SCRIPT = Path(sys.argv[0]).resolve()
CASES = ["fusionnet:32:16:20", "unet:32:3:512"]
RECIPES = {"U-Net": ["--recipe=auto"], "FusionNet": ["--recipe=bae", "--classes=1,2,3", "--set=roi_size=12"]}


class Trial:
    def __init__(self, device: str, seconds: float, folder: str) -> None:
        self.device, self.deadline, self.folder = device, time.monotonic() + seconds, folder
        self.binary = str(SCRIPT.with_name("lungaug-cpu" if device == "cpu" else "lungaug-cuda"))
        self.rows: list[tuple[str, str]] = []
        self.has_failed = False
        # PyTorch's wheels bring the CUDA libraries.
        libraries = [str(path) for entry in sys.path for path in Path(entry).glob("nvidia/*/lib")]
        self.environment = os.environ | {"LD_LIBRARY_PATH": ":".join([*libraries, os.getenv("LD_LIBRARY_PATH", "")])}

    def run(self, name: str, command: list[str], seconds: float) -> dict | None:
        """The JSON that a command prints. If it prints none, the table says why."""
        print(f"--- {name}", flush=True)
        limit = max(min(seconds, self.deadline - time.monotonic()), 0.1)
        try:
            done = subprocess.run(
                command, cwd=self.folder, env=self.environment, capture_output=True, text=True, timeout=limit
            )
        except subprocess.TimeoutExpired:
            self.rows.append((name, f"stopped after {limit:.0f} s"))
        except OSError as error:
            self.fail(name, str(error))
        else:
            print(done.stderr, end="", flush=True)
            with contextlib.suppress(ValueError):
                return json.loads(done.stdout)
            self.fail(name, (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1][:100])
        return None

    def fail(self, name: str, cause: str) -> None:
        self.rows.append((name, f"FAILED: {cause}"))
        self.has_failed = True

    def lungaug(self, name: str, arguments: list[str], seconds: float) -> dict | None:
        return self.run(name, [self.binary, *arguments, f"--device={self.device}", "--json"], seconds)

    def doctor(self) -> None:
        diagnosis = self.lungaug("doctor", ["doctor"], 90) or {"devices": [], "executors": []}
        self.rows += [(device, name) for device, name in diagnosis["devices"]]
        for executor in diagnosis["executors"]:
            name, failed = f"doctor, {executor['executor']}", [c for c in executor["checks"] if not c["passed"]]
            print(name, *failed, sep="\n")
            if failed:
                self.fail(name, ", ".join(check["operation"] for check in failed)[:100])
            else:
                self.rows.append((name, f"{len(executor['checks'])} checks passed"))

    def train(self) -> None:
        self.run("phantom", [self.binary, "phantom", "--patients=8", "-o", "cohort", "--json"], 30)
        for network, recipe in RECIPES.items():
            name, command = f"train {network}", ["train", "cohort", *recipe, "--max-seconds=12", "-o", network]
            if run := self.lungaug(name, command, 40):
                self.rows.append((name, f"{run['steps']} steps in 12 s, validation F1 {run['kept']['val_f1']:.2f}"))

    def time_ours(self, case: str, executor: str) -> float | None:
        flags = [
            f"--{key}={value}" for key, value in zip(["model", "width", "batch", "size"], case.split(":"), strict=True)
        ]
        name = f"{case}, {executor}"
        if not (timed := self.lungaug(name, ["bench", *flags, f"--executor={executor}"], 20)):
            return None
        self.rows.append((name, f"{1e3 * timed['step_seconds']:.2f} ms in {timed['precision']}"))
        return timed["step_seconds"]

    def time_pytorch(self, case: str, mode: str, ours: float | None) -> None:
        name, command = f"{case}, PyTorch {mode}", [sys.executable, str(SCRIPT), f"--device={self.device}"]
        if timed := self.run(name, [*command, "--pytorch", case, mode], 90 if mode == "compiled" else 30):
            ratio = f", {timed['seconds'] / ours:.2f} times the tuned executor's" if ours else ""
            self.rows.append((name, f"{1e3 * timed['seconds']:.2f} ms{ratio}"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--seconds", type=float, default=450, help="the limit for all parts together")
    parser.add_argument("--pytorch", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.pytorch:
        from step import torch_step

        (model, *sizes), mode = args.pytorch[0].split(":"), args.pytorch[1]
        print(json.dumps({"seconds": torch_step(model, *map(int, sizes), args.device, mode)}))
        return

    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(args.device, args.seconds, folder)
        trial.doctor()
        trial.train()
        tuned = {}
        for case in CASES:
            tuned[case] = trial.time_ours(case, "tuned")
            for mode in ["bf16", "f32"]:
                trial.time_pytorch(case, mode, tuned[case])
            trial.time_ours(case, "plain")
        # Compiling takes longest, so it gets what time is left.
        for case in CASES if args.device == "cuda" else []:
            trial.time_pytorch(case, "compiled", tuned[case])
    print("", *(f"{name:<38}{result}" for name, result in trial.rows), sep="\n")
    sys.exit(trial.has_failed)


if __name__ == "__main__":
    main()

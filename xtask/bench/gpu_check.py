"""Tests lungaug on a GPU, trains on it, and times it against PyTorch. It needs PyTorch, and no internet access.

Each part runs in its own process with a time limit, so that a failure or a hang does not stop the other parts.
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
# Each is MODEL:WIDTH:BATCH:SIZE.
CASES = ["fusionnet:32:16:20", "unet:32:3:512", "unet3d:16:2:64"]
RECIPES = {
    "U-Net": ["--set=dimensions=2"],
    "3D U-Net": ["--set=dimensions=3"],
    "FusionNet": ["--recipe=bae", "--classes=1,2,3", "--set=roi_size=12"],
}


class GpuCheck:
    """Runs the parts before a shared deadline, and collects a table of their results."""

    def __init__(self, device: str, seconds: float, folder: str) -> None:
        self.device = device
        self.deadline = time.monotonic() + seconds
        self.folder = folder
        self.binary = str(SCRIPT.with_name("lungaug-cpu" if device == "cpu" else "lungaug-cuda"))
        self.rows: list[tuple[str, str]] = []
        self.has_failed = False
        # PyTorch's wheels bring the CUDA libraries.
        libraries = [str(path) for entry in sys.path for path in Path(entry).glob("nvidia/*/lib")]
        self.environment = os.environ | {"LD_LIBRARY_PATH": ":".join([*libraries, os.getenv("LD_LIBRARY_PATH", "")])}

    def run(self, name: str, command: list[str], seconds: float) -> dict | None:
        """Runs a command for at most `seconds`, and returns its JSON. If it prints none, the table says why."""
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
            messages = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
            self.fail(name, messages[-1][:100])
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
            name = f"doctor, {executor['executor']}"
            failed = [check for check in executor["checks"] if not check["passed"]]
            print(name, *failed, sep="\n")
            if failed:
                self.fail(name, ", ".join(check["operation"] for check in failed)[:100])
            else:
                self.rows.append((name, f"{len(executor['checks'])} checks passed"))

    def train(self) -> None:
        self.run("phantom", [self.binary, "phantom", "--patients=8", "-o", "cohort", "--json"], 30)
        for network, recipe in RECIPES.items():
            name = f"train {network}"
            command = ["train", "cohort", *recipe, "--max-seconds=12", "-o", network]
            if run := self.lungaug(name, command, 40):
                self.rows.append((name, f"{run['steps']} steps in 12 s, validation F1 {run['kept']['val_f1']:.2f}"))

    def time_lungaug(self, case: str, executor: str) -> float | None:
        model, width, batch, size = case.split(":")
        flags = [f"--model={model}", f"--width={width}", f"--batch={batch}", f"--size={size}"]
        name = f"{case}, {executor}"
        if not (timed := self.lungaug(name, ["bench", *flags, f"--executor={executor}"], 20)):
            return None
        self.rows.append((name, f"{1e3 * timed['step_seconds']:.2f} ms in {timed['precision']}"))
        return timed["step_seconds"]

    def time_pytorch(self, case: str, mode: str, tuned_seconds: float | None) -> None:
        name = f"{case}, PyTorch {mode}"
        command = [sys.executable, str(SCRIPT), f"--device={self.device}", "--pytorch", case, mode]
        if timed := self.run(name, command, 90 if mode == "compiled" else 30):
            ratio = f", {timed['seconds'] / tuned_seconds:.2f} times the tuned executor's" if tuned_seconds else ""
            self.rows.append((name, f"{1e3 * timed['seconds']:.2f} ms{ratio}"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--seconds", type=float, default=450, help="the time limit for all parts together")
    parser.add_argument("--pytorch", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.pytorch:
        from step import torch_step_seconds

        case, mode = args.pytorch
        model, *sizes = case.split(":")
        print(json.dumps({"seconds": torch_step_seconds(model, *map(int, sizes), args.device, mode)}))
        return

    with tempfile.TemporaryDirectory() as folder:
        gpu_check = GpuCheck(args.device, args.seconds, folder)
        gpu_check.doctor()
        gpu_check.train()
        tuned = {}
        for case in CASES:
            tuned[case] = gpu_check.time_lungaug(case, "tuned")
            for mode in ["bf16", "f32"]:
                gpu_check.time_pytorch(case, mode, tuned[case])
            gpu_check.time_lungaug(case, "plain")
        # Compiling takes longest, so it comes last.
        if args.device == "cuda":
            for case in CASES:
                gpu_check.time_pytorch(case, "compiled", tuned[case])
    print("", *(f"{name:<38}{result}" for name, result in gpu_check.rows), sep="\n")
    sys.exit(gpu_check.has_failed)


if __name__ == "__main__":
    main()

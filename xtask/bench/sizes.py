"""Times every command and Python call on tiny, typical and ten times larger synthetic inputs."""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

PIPELINE = "dwt + affine + elastic"
SCAN = "data/images/phantom01.nii.gz"
MASK = "data/labels/phantom01.nii.gz"
# For each kind of input, the (patients, slices, pixels a side) of its tiny, typical and large size.
INPUTS = {
    "scan": [(3, 13, 128), (3, 130, 512), (3, 1300, 512)],
    "slices": [(30, 1, 128), (300, 1, 512), (3000, 1, 512)],
    "cohort": [(6, 8, 128), (20, 40, 256), (200, 40, 256)],
}
SCAN_COMMANDS = [
    f"inspect {SCAN}",
    f"convert {SCAN} out.nrrd",
    f"augment {SCAN} --mask {MASK} -a '{PIPELINE}' --seed 0 -o out",
    f"preview {SCAN} --mask {MASK} -a '{PIPELINE}' --seed 0 -o out.png",
    f"lungs {SCAN} -o out.nii.gz",
    f"quantify {SCAN} --labels {MASK} -o out",
    f"predict ../run {SCAN} -o out.nii.gz",
    f"quantify {SCAN} --model ../run -o out",
    f"evaluate --maps {MASK} {MASK} -o out",
]
DATASET_COMMANDS = [
    "inspect data/index.csv",
    f"augment data/index.csv -a '{PIPELINE}' --copies 1 --seed 0 -o out",
    "preview data/index.csv -o out.png",
    "lungs data/index.csv -o out",
    "quantify data/index.csv -o out",
    "predict ../run data/images -o out",
    "evaluate ../run data/index.csv -o out",
    "train data/index.csv --set dimensions=2 --steps 20 -o out",
    "compare data/index.csv -a flip --seeds 2 --set dimensions=2 --steps 20 -o out",
]
PYTHON_CALLS = [
    "lungaug.read(path)",
    "lungaug.write('out.nii.gz', scan.array)",
    "pipe(image=scan.array, mask=mask, spacing=scan.spacing, seed=0)",
    "pipe.copies(image=scan.array, mask=mask, spacing=scan.spacing, n=2, seed=0)",
    "pipe.batch(images=scan.array, masks=mask, seed=0, threads=2)",
    "lungaug.lungs(scan)",
    "lungaug.quantify(scan)",
    "lungaug.Run('../run').predict(scan)",
    "lungaug.metrics.score(mask, mask)",
]
# Runs one of PYTHON_CALLS in place of the braces, and prints its time without that of the setup.
PROGRAM = f"""
import time, lungaug
path = "{SCAN}"
pipe = lungaug.Pipeline("{PIPELINE}")
scan = lungaug.read(path)
mask = lungaug.read("{MASK}").array.astype("uint8")
start = time.perf_counter()
result = {{}}
print(time.perf_counter() - start)
"""


class Measurement(NamedTuple):
    seconds: float
    peak_gb: float


def measure(command: list[str], folder: str, prints_seconds: bool = False) -> Measurement:
    """Runs a command in a folder, and removes its outputs. With `prints_seconds`, its last line is its time."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        child = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        log.seek(0)
        if status:
            sys.exit(f"{shlex.join(command)} failed:\n{log.read()}")
        if prints_seconds:
            seconds = float(log.readlines()[-1])
    subprocess.run("rm -rf out*", shell=True, cwd=folder, check=True)
    return Measurement(seconds, usage.ru_maxrss / 1e6)


def report(name: str, measurements: list[Measurement]) -> None:
    tiny, typical, large = measurements
    times = f"{tiny.seconds:9.3f} {typical.seconds:9.2f} {large.seconds:9.1f}"
    print(f"{times} {large.seconds / typical.seconds:7.1f} {large.peak_gb:7.2f}  {name}", flush=True)


def benchmark(kind: str, binary: str, only: str, root: str) -> None:
    """Generates one kind of input at its three sizes, and times the commands and calls that contain `only`."""
    print(f"\n{kind}: {INPUTS[kind]}\n   tiny s typical s   large s  growth peak GB")
    folders = []
    generation = []
    for patients, slices, size in INPUTS[kind]:
        folder = tempfile.mkdtemp(dir=root)
        command = f"phantom --patients {patients} --slices {slices} --size {size} -o data"
        generation.append(measure([binary, *command.split()], folder))
        folders.append(folder)
    report("phantom", generation)

    for command in SCAN_COMMANDS if kind == "scan" else DATASET_COMMANDS:
        if only in command:
            report(command, [measure([binary, *shlex.split(command)], folder) for folder in folders])
    if kind == "scan":
        for call in PYTHON_CALLS:
            if only in call:
                python = [sys.executable, "-c", PROGRAM.format(call)]
                report(call, [measure(python, folder, prints_seconds=True) for folder in folders])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lungaug", default="lungaug", help="the binary to time")
    parser.add_argument("--only", default="", help="time only the commands and calls that contain this text")
    parser.add_argument("inputs", nargs="*", default=list(INPUTS), help=f"the kinds of input: {', '.join(INPUTS)}")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        for setup in ["phantom -o small", "train small --outside 0 --set dimensions=2 --steps 300 -o run"]:
            measure([args.lungaug, *shlex.split(setup)], root)
        for kind in args.inputs:
            benchmark(kind, args.lungaug, args.only, root)


if __name__ == "__main__":
    main()

"""Times every command and Python call on a tiny phantom, a usual one, and ten times that."""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time

PIPELINE = "dwt + affine + elastic"
SCAN, MASK = "data/images/phantom01.nii.gz", "data/labels/phantom01.nii.gz"
# The patients, slices and pixels of each size.
INPUTS = {
    "scan": [(3, 13, 128), (3, 130, 512), (3, 1300, 512)],
    "slices": [(30, 1, 128), (300, 1, 512), (3000, 1, 512)],
    "cohort": [(6, 8, 128), (20, 40, 256), (200, 40, 256)],
}
OF_A_SCAN = [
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
OF_A_DATA_SET = [
    "inspect data/index.csv",
    f"augment data/index.csv -a '{PIPELINE}' --copies 1 --seed 0 -o out",
    "preview data/index.csv -o out.png",
    "lungs data/index.csv -o out",
    "quantify data/index.csv -o out",
    "predict ../run data/images -o out",
    "evaluate ../run data/index.csv -o out",
    "train data/index.csv --steps 20 -o out",
    "compare data/index.csv -a flip --seeds 2 --steps 20 -o out",
]
CALLS = [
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
PROGRAM = f"""
import time, lungaug
path, pipe = "{SCAN}", lungaug.Pipeline("{PIPELINE}")
scan, mask = lungaug.read(path), lungaug.read("{MASK}").array.astype("uint8")
start = time.perf_counter()
result = {{}}
print(time.perf_counter() - start)
"""


def measure(command: list[str], folder: str, times_itself: bool = False) -> tuple[float, float]:
    """Its seconds, and its peak memory in GB."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        child = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        seconds, _ = time.perf_counter() - start, log.seek(0)
        if status:
            sys.exit(f"{shlex.join(command)} failed:\n{log.read()}")
        seconds = float(log.readlines()[-1]) if times_itself else seconds
    subprocess.run("rm -rf out*", shell=True, cwd=folder, check=True)
    return seconds, usage.ru_maxrss / 1e6


def report(name: str, results: list[tuple[float, float]]) -> None:
    (tiny, _), (usual, _), (large, peak) = results
    print(f"{tiny:7.3f} {usual:7.2f} {large:7.1f} {large / usual:7.1f} {peak:7.2f}  {name}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lungaug", default="lungaug")
    parser.add_argument("--only", default="", help="time only what has this in its text")
    parser.add_argument("inputs", nargs="*", default=list(INPUTS), help=", ".join(INPUTS))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        for setup in ["phantom -o small", "train small --outside 0 --steps 300 -o run"]:
            measure([args.lungaug, *shlex.split(setup)], root)
        for kind in args.inputs:
            print(f"\n{kind}: {INPUTS[kind]}\n tiny s usual s large s  growth peak GB")
            folders = [tempfile.mkdtemp(dir=root) for _ in INPUTS[kind]]
            made = [
                "phantom --patients {} --slices {} --size {} -o data".format(*size).split() for size in INPUTS[kind]
            ]
            report("phantom", [measure([args.lungaug, *words], at) for words, at in zip(made, folders, strict=True)])
            for command in OF_A_SCAN if kind == "scan" else OF_A_DATA_SET:
                if args.only in command:
                    report(command, [measure([args.lungaug, *shlex.split(command)], at) for at in folders])
            for call in CALLS if kind == "scan" else []:
                if args.only in call:
                    report(call, [measure([sys.executable, "-c", PROGRAM.format(call)], at, True) for at in folders])


if __name__ == "__main__":
    main()

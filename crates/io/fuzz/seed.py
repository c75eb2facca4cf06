"""Writes seeds into corpus/TARGET, where `cargo fuzz run TARGET` finds them. It needs the tests' Python packages."""

import sys
import tempfile
from pathlib import Path

import numpy as np

import lungaug

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[2] / "tests/python"))

from planning_files import box, contour, ct_series, structure_set, write_point_list  # noqa: E402


def seed(target: str, name: str) -> Path:
    folder = HERE / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name


def main() -> None:
    structures = {
        "ring": [contour(1, box(2, 2, 15, 15)), contour(1.1, box(5, 5, 12, 12))],
        "Ödem": [contour(z, [(4, 16), (4, 22), (9, 19)]) for z in (2, 3)],
        "isocentre": [contour(2, [(5, 5)], "POINT")],
    }
    structure_set(seed("structure_set", "set.dcm"), structures, SpecificCharacterSet="ISO_IR 100")
    for system in ("LPS", "RAS"):
        write_point_list(seed("markups", f"{system}.mrk.json"), {"normal-1": (1, 5, 20)}, system)
        write_point_list(seed("fcsv", f"{system}.fcsv"), {"normal-1": (1, 5, 20)}, system)

    labels = np.arange(3 * 5 * 7).reshape(3, 5, 7) % 3
    with tempfile.TemporaryDirectory() as folder:
        ct_series(Path(folder), labels)
        ct = lungaug.read(folder)
        for path in (seed("dicom", "seg.dcm"), seed("nrrd", "mask.seg.nrrd")):
            lungaug.write(path, labels, like=ct, names={1: "one", 2: "two"}, replace=True)


if __name__ == "__main__":
    main()

"""RT structure sets, DICOMDIRs and 3D Slicer's point lists as inputs."""

import csv
import dataclasses

import numpy as np
import pytest
from dicom_files import PIXEL_SPACING
from planning_files import GAP, box, contour, ct_series, structure_set, write_point_list

import lungaug

SHAPE = (6, 21, 27)
CT = np.random.default_rng(0).integers(-1000, 400, SHAPE)
GTV = {1: "GTV-1"}


def block(z, y, x):
    mask = np.zeros(SHAPE, bool)
    mask[slice(*z), slice(*y), slice(*x)] = True
    return mask


def tumour(slices=(2, 3)):
    return [contour(z, box(4, 5, 9, 12)) for z in slices]


TUMOUR = block((2, 4), (4, 9), (5, 12))


@pytest.fixture
def ct(tmp_path):
    ct_series(tmp_path / "export/CT", CT)
    return tmp_path / "export/CT"


@pytest.fixture
def plan(ct):
    structures = {
        "BODY": [contour(z, box(1, 1, 20, 26)) for z in range(6)],
        "GTV-1": tumour(),
        "Lung_L": [contour(z, box(2, 15, 18, 24)) for z in range(1, 5)],
        "Lungs-GTV": [contour(1, box(2, 2, 5, 5))],
        "isocentre": [contour(2, [(5, 5)], "POINT")],
    }
    return structure_set(ct.parent / "RS/set.dcm", structures)


def rasterised(ct, contours, **more):
    path = structure_set(ct.parent / "one.dcm", {"GTV-1": contours}, **more)
    return lungaug.read(path, like=ct).array == 1


def test_a_polygon_holds_the_pixels_whose_centres_are_inside(ct):
    angles = np.linspace(0, 2 * np.pi, 7, endpoint=False) + 0.2
    vertices = np.stack([10.3 + 8.6 * np.sin(angles), 13.1 + 11.4 * np.cos(angles)], axis=1)
    y, x = np.indices(SHAPE[1:])
    edges = zip(vertices, np.roll(vertices, -1, axis=0), strict=True)
    inside = np.all([(b[1] - a[1]) * (y - a[0]) > (b[0] - a[0]) * (x - a[1]) for a, b in edges], axis=0)
    mask = rasterised(ct, [contour(1, vertices), contour(2, vertices[::-1])])
    assert inside.sum() > 200 and mask.sum() == 2 * inside.sum()
    np.testing.assert_array_equal(mask[1:3], [inside, inside])


def test_holes_islands_and_contours_off_the_plane(ct):
    outer, hole = box(2, 2, 15, 15), box(5, 5, 12, 12)
    keyhole = [*outer, outer[0], *hole, hole[0]]
    nested = [contour(1.1, outer), contour(0.95, hole), contour(1, box(7, 7, 9, 9)), contour(1, box(3, 18, 6, 22))]
    ring = block((1, 4), (2, 15), (2, 15)) & ~block((1, 3), (5, 12), (5, 12))
    expected = ring | block((1, 2), (7, 9), (7, 9)) | block((1, 2), (3, 6), (18, 22))
    repeated = [contour(3, outer), contour(3, outer)]
    np.testing.assert_array_equal(rasterised(ct, [*nested, contour(2.3, keyhole), *repeated]), expected)


def test_a_contour_through_pixel_centres_includes_them(ct):
    traced = [contour(z, [(4, 5), (4, 11), (8, 11), (8, 5)]) for z in (2, 3)]
    np.testing.assert_array_equal(rasterised(ct, traced), TUMOUR)


def test_names_choose_structures(ct, plan):
    mask = lungaug.read(plan, like=ct, names={3: "gtv 1", 1: "Lung_L"})
    np.testing.assert_array_equal(mask.array, 3 * TUMOUR + block((1, 5), (2, 18), (15, 24)))
    with pytest.raises(ValueError, match=r"overlap.*`BODY`, `GTV-1`"):
        lungaug.read(plan, like=ct)
    with pytest.raises(ValueError, match=r"set\.dcm: it has no structure `CTV`.*`GTV-1`"):
        lungaug.read(plan, like=ct, names={1: "CTV"})
    with pytest.warns(UserWarning, match="no contours of `CTV`"):
        lungaug.read(plan, like=ct, names=GTV | {2: "CTV"})
    both = lungaug.read(plan, like=ct, names=GTV | {2: "BODY"}, priority=["GTV-1"])
    np.testing.assert_array_equal(both.array == 1, TUMOUR)


def test_a_set_and_its_series_find_each_other(ct, plan, tmp_path):
    ct_series(tmp_path / "export/A", CT[:3], uid="1.2.4")
    structure_set(tmp_path / "export/other.dcm", {"GTV-1": tumour([0])}, series="1.2.4")
    np.testing.assert_array_equal(lungaug.read(plan, names=GTV).array, TUMOUR)
    np.testing.assert_array_equal(lungaug.read(ct.parent, like=ct, names=GTV).array, TUMOUR)
    alone = structure_set(tmp_path / "a/b/set.dcm", {"GTV-1": tumour()}, series="1.2.5", frame="1.2.41")
    with pytest.raises(ValueError, match="neither in its folder"):
        lungaug.read(alone)


def test_a_set_of_another_scan_is_refused(ct, tmp_path):
    with pytest.raises(ValueError, match=r"one\.dcm: it belongs to another scan"):
        rasterised(ct, tumour(), series="1.2.4", frame="1.2.41")
    with pytest.warns(UserWarning, match="another series"):
        np.testing.assert_array_equal(rasterised(ct, tumour(), series="1.2.4"), TUMOUR)
    with pytest.warns(UserWarning, match="lacks all or part of 1 contour"):
        np.testing.assert_array_equal(rasterised(ct, tumour([2, 3, 9])), TUMOUR)

    image = lungaug.read(ct)
    nifti = tmp_path / "export/ct.nii"
    lungaug.write(nifti, image.array, like=image)
    np.testing.assert_array_equal(rasterised(nifti, tumour()), TUMOUR)
    for slices, cause in [([20], "outside"), ([2.5], "between"), ([0, 2, 4], "further"), ([1.7, 2, 2.3], "closer")]:
        with pytest.raises(ValueError, match=f"another scan.*{cause}"):
            rasterised(nifti, tumour(slices))


def test_a_damaged_set_is_named(ct, plan):
    plan.write_bytes(plan.read_bytes()[:-40])
    with pytest.raises(ValueError, match=r"set\.dcm: the file is truncated"):
        lungaug.read(plan, like=ct, names=GTV)


def test_an_image_in_memory_takes_a_mask(ct, plan):
    image = lungaug.read(ct)
    positions = image.slice_positions[2:]
    part = dataclasses.replace(image, array=image.array[2:], origin=tuple(positions[0]), slice_positions=positions)
    np.testing.assert_array_equal(lungaug.read(plan, like=part, names=GTV).array, TUMOUR[2:])


def test_inspect_lists_structures_and_a_draft_pairs_them(plan, tmp_path, command):
    listed = command("inspect", plan)["structures"]
    assert [(one["name"], one["contours"]) for one in listed[1::3]] == [("GTV-1", 2), ("isocentre", 0)]
    assert command("inspect", "export")["structure_sets"][0]["structures"] == listed

    for number in (5, 6):
        patient = {"PatientID": str(number)}
        ct_series(tmp_path / f"export/p{number}", CT + number, f"1.2.{number}", f"1.3.{number}", **patient)
        structures = {"gtv_1": tumour(), "BODY": tumour()}
        structure_set(tmp_path / f"export/RS/{9 - number}.dcm", structures, f"1.2.{number}", f"1.3.{number}")
    command("inspect", "export", "--draft", "index.csv")
    rows = csv.DictReader((tmp_path / "index.csv").read_text().splitlines())
    pairs = [(row["image"].removeprefix("export/"), row["label"].removeprefix("export/RS/")) for row in rows]
    assert pairs == [("CT", "set.dcm"), ("p5", "4.dcm"), ("p6", "3.dcm")]
    labels = command("inspect", "index.csv", "--names", "1=GTV-1")["labels"]
    assert [(label["label"], label["cases"]) for label in labels] == [(0, 3), (1, 3)]
    assert labels[1]["share"] == pytest.approx(TUMOUR.mean())


def test_quantify_takes_findings_and_lungs_from_a_set(tmp_path, command):
    lung = block((1, 5), (2, 18), (2, 24))
    ct_series(tmp_path / "export", np.where(lung & ~TUMOUR, -850, 30))
    structures = {
        "BODY": [contour(z, box(0, 0, 21, 27)) for z in range(6)],
        "GTV-1": tumour(),
        "Lungs": [contour(z, box(2, 2, 18, 24)) for z in range(1, 5)],
    }
    plan = structure_set(tmp_path / "export/RS.dcm", structures)
    (tmp_path / "export/DICOMDIR").write_bytes(b"an index")
    summary = command("quantify", "export/DICOMDIR", "--names", "1=GTV-1", "--lungs", plan, "-o", "report")
    voxel_ml = GAP * np.prod(PIXEL_SPACING) / 1000
    assert summary["lung_ml"] == pytest.approx(lung.sum() * voxel_ml, rel=1e-3)
    np.testing.assert_array_equal(lungaug.read(tmp_path / "report/labels.nii.gz").array, TUMOUR)
    found = lungaug.quantify(tmp_path / "export/DICOMDIR", labels=plan, lungs=plan, names=GTV)
    np.testing.assert_array_equal(found.labels, TUMOUR)


def test_point_lists_give_rois_in_either_coordinate_system(tmp_path, command):
    points = {"normal-1": (1, 5, 20), "fibrosis-12": (4, 14, 6)}
    lists = {"a.mrk.json": "LPS", "b.mrk.json": "RAS", "c.fcsv": "LPS", "d.fcsv": "0"}
    rows = ["image,points,size,patient,split"]
    for number, (name, system) in enumerate(lists.items()):
        ct_series(tmp_path / f"ct{number}", CT + number)
        write_point_list(tmp_path / name, points, system)
        rows.append(f"ct{number},{name},5,p{number},{'train' if number else 'val'}")
    (tmp_path / "index.csv").write_text("\n".join(rows))
    command("augment", "index.csv", "-a", "identity", "--copies", "1", "--format", "npy", "-o", "rois")

    written = csv.DictReader((tmp_path / "rois/index.csv").read_text().splitlines())
    found = {(row["patient"], row["class"]): np.load(tmp_path / "rois" / row["image"]).squeeze() for row in written}
    assert len(found) == 8
    for (patient, name), roi in found.items():
        z, y, x = points["fibrosis-12" if name in ("1", "fibrosis") else "normal-1"]
        np.testing.assert_array_equal(roi, CT[z, y - 2 : y + 3, x - 2 : x + 3] + int(patient[1:]))

"""A planning export that pydicom wrote: a complete CT series, and an RT structure set that refers to it. Also
3D Slicer's point lists on that series."""

import json

import numpy as np
from dicom_files import ORIGIN, PIXEL_SPACING, ct_slice, item, save
from pydicom import uid
from pydicom.dataset import FileMetaDataset

STUDY = {
    "StudyInstanceUID": "1.2.30",
    "StudyDate": "20240102",
    "StudyTime": "030405",
    "StudyID": "7",
    "AccessionNumber": "A1",
    "PatientBirthDate": "19500607",
    "PatientSex": "F",
    "ReferringPhysicianName": "",
}
FRAME = "1.2.40"
GAP = 2.5


def ct_series(folder, volume, uid="1.2.3", frame=FRAME, **more):
    """Writes the slices `GAP` apart, and gives their data sets."""
    shared = STUDY | {"FrameOfReferenceUID": frame, "SliceThickness": GAP} | more
    slices = [ct_slice(hu, z * GAP, uid, SOPInstanceUID=f"{uid}.{z + 1}", **shared) for z, hu in enumerate(volume)]
    for z, data in enumerate(slices):
        save(data, folder / f"CT{999 - z}.dcm")
    return slices


def contour(z, vertices, kind="CLOSED_PLANAR"):
    """`z` counts the slices of a `ct_series`, and the vertices are y, x in its pixels."""
    points = [ORIGIN + np.array([x * PIXEL_SPACING[1], y * PIXEL_SPACING[0], z * GAP]) for y, x in vertices]
    data = [f"{mm:.6f}" for point in points for mm in point]
    return item(ContourGeometricType=kind, NumberOfContourPoints=len(points), ContourData=data)


def box(top, left, bottom, right):
    """The outline of the pixels [top:bottom, left:right]."""
    return np.array([(top, left), (top, right), (bottom, right), (bottom, left)]) - 0.5


def structure_set(path, structures, series="1.2.3", frame=FRAME, **more):
    """`structures` are names with lists of contours."""
    data = item(SOPClassUID=uid.RTStructureSetStorage, SOPInstanceUID=uid.generate_uid(), Modality="RTSTRUCT", **more)
    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    study = item(RTReferencedSeriesSequence=[item(SeriesInstanceUID=series)])
    data.ReferencedFrameOfReferenceSequence = [item(FrameOfReferenceUID=frame, RTReferencedStudySequence=[study])]
    numbered = list(enumerate(structures.items(), 11))
    data.StructureSetROISequence = [
        item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame) for number, (name, _) in numbered
    ]
    # Numbers link the two sequences, and not their order.
    data.ROIContourSequence = [
        item(ReferencedROINumber=number, ContourSequence=contours) for number, (_, contours) in reversed(numbered)
    ]
    return save(data, path)


def write_point_list(path, points, system):
    """`points` are names with z, y, x in voxels."""
    signs = np.array([-1, -1, 1] if system in ("RAS", "0") else [1, 1, 1])
    steps = np.array([GAP, *PIXEL_SPACING])
    placed = {name: (signs * (ORIGIN + (steps * voxel)[::-1])).tolist() for name, voxel in points.items()}
    if path.suffix == ".fcsv":
        header = f"# Markups fiducial file version = 4.11\n# CoordinateSystem = {system}\n"
        header += "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"
        rows = [f"1,{x},{y},{z},0,0,0,1,1,1,0,{name},,\n" for name, (x, y, z) in placed.items()]
        path.write_text(header + "".join(rows))
    else:
        listed = [{"label": name, "position": at, "positionStatus": "defined"} for name, at in placed.items()]
        listed.append({"label": "later", "position": "", "positionStatus": "undefined"})
        markup = {"type": "Fiducial", "coordinateSystem": system, "coordinateUnits": "mm", "controlPoints": listed}
        path.write_text(json.dumps({"markups": [markup]}))

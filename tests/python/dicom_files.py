"""DICOM written by pydicom, and a plain encoder of lossless JPEG."""

import numpy as np
import pydicom
from pydicom import Dataset, uid

ORIGIN = np.array([-20.0, 10.0, 100.0])
PIXEL_SPACING = [0.8, 0.7]
PATIENT = "Secret^Name"


def item(**attributes):
    data = Dataset()
    for key, value in attributes.items():
        setattr(data, key, value)
    return data


def ct_slice(hu, z, series="1.2.3", syntax=uid.ExplicitVRLittleEndian, **more):
    data = item(SOPClassUID=uid.CTImageStorage, Modality="CT", PatientName=PATIENT, PatientID=PATIENT)
    data.set_pixel_data((hu + 1024).astype(np.int16), "MONOCHROME2", 16)
    data.file_meta.TransferSyntaxUID = syntax
    place = {"ImagePositionPatient": list(np.add(ORIGIN, [0, 0, z])), "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
    data.update({"SeriesInstanceUID": series, "PixelSpacing": PIXEL_SPACING})
    data.update({"RescaleSlope": 1, "RescaleIntercept": -1024})
    data.update(place | more)
    return data


def save(data, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    pydicom.dcmwrite(path, data, enforce_file_format=True)
    return path


def series(folder, volume, heights, prefix="", **more):
    """File names run against the positions."""
    for number, (hu, z) in enumerate(zip(volume, heights, strict=True)):
        save(ct_slice(hu, z, **more), folder / f"{prefix}{99 - number}")
    return folder


def segmentation(segments, heights):
    """`segments` are names with boolean volumes. Empty frames are left out."""
    frames = [(n, z, s) for n, v in enumerate(segments.values(), 1) for z, s in zip(heights, v, strict=True) if s.any()]
    data = ct_slice(frames[0][2], 0, "1.2.9", Modality="SEG", SOPClassUID=uid.SegmentationStorage)
    del data.ImagePositionPatient, data.RescaleIntercept
    data.update({"BitsAllocated": 1, "BitsStored": 1, "HighBit": 0, "PixelRepresentation": 0})
    data.NumberOfFrames = len(frames)
    data.PixelData = pydicom.pixels.pack_bits(np.stack([pixels for _, _, pixels in frames]))
    data.SegmentSequence = [item(SegmentNumber=n, SegmentLabel=name) for n, name in enumerate(segments, 1)]
    data.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=list(np.add(ORIGIN, [0, 0, z])))],
            SegmentIdentificationSequence=[item(ReferencedSegmentNumber=n)],
        )
        for n, z, _ in frames
    ]
    return data


def jpeg_lossless(samples, predictor, restart_rows):
    """ITU-T T.81, annex H, at 16 bits. Sizes below 10 get codes of 4 bits, and the rest of 12."""

    def segment(marker, *parts):
        return bytes([255, marker]) + (len(b"".join(parts)) + 2).to_bytes(2) + b"".join(parts)

    def code(size):
        return f"{size:04b}" if size < 10 else f"{(10 << 8) + size - 10:012b}"

    def interval(rows):
        bits = ""
        for (y, x), value in np.ndenumerate(rows):
            a, b, c = rows[y, x - 1], rows[y - 1, x], rows[y - 1, x - 1]
            predictions = [a, b, c, a + b - c, a + ((b - c) >> 1), b + ((a - c) >> 1), (a + b) >> 1]
            in_first_row = 32768 if x == 0 else a
            in_later_rows = b if x == 0 else predictions[predictor - 1]
            predicted = in_first_row if y == 0 else in_later_rows
            difference = int(value - predicted + 32767) % 65536 - 32767
            size = abs(difference).bit_length()
            bits += code(size) + (f"{(difference - (difference < 0)) % 2**size:0{size}b}" if size % 16 else "")
        bits += "1" * (-len(bits) % 8)
        return int(bits, 2).to_bytes(len(bits) // 8).replace(b"\xff", b"\xff\0")

    height, width = samples.shape
    step = restart_rows or height
    coded = [interval(samples[y : y + step].astype(int)) for y in range(0, height, step)]
    return b"".join(
        [
            b"\xff\xd8" + segment(0xC3, b"\x10", height.to_bytes(2), width.to_bytes(2), b"\1\1\x11\0"),
            segment(0xC4, bytes([0, 0, 0, 0, 10, *[0] * 7, 7, 0, 0, 0, 0]), bytes(range(17))),
            segment(0xDD, (restart_rows * width).to_bytes(2)) + segment(0xDA, bytes([1, 1, 0, predictor, 0, 0])),
            coded[0] + b"".join(bytes([255, 0xD0 + i % 8]) + part for i, part in enumerate(coded[1:])) + b"\xff\xd9",
        ]
    )

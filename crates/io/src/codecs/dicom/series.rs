//! One stack of DICOM frames: their order, and where they lie.

use std::sync::Arc;

use lungaug_core::{Shape, Warning};

use super::header::{Frame, Header};
use super::pixels::Pixels;
use crate::error::Fault;
use crate::source::{SourceSeries, SourceSlice};
use crate::space::{GAP_TOLERANCE, Space, no_orientation, unknown_spacing};
use crate::vector::{Vector, dot, length, minus, normal, plus, scaled};

/// Slices closer than this many millimetres are at one position.
pub const SAME_POSITION_MM: f64 = 0.005;

/// One frame of one file.
#[derive(Clone)]
pub struct Slice {
    pub header: Arc<Header>,
    /// Its number within the file.
    pub index: usize,
    /// What the file says of it, completed from the rest of its series.
    pub frame: Frame,
}

impl Slice {
    /// The directions of x and y.
    fn axes(&self) -> Option<[Vector; 2]> {
        let [a, b, c, d, e, f] = self.frame.orientation?;
        Some([[a, b, c], [d, e, f]]).filter(|&[x, y]| normal(x, y)[0].is_finite())
    }

    /// Whether it has both an orientation and a position.
    pub fn is_placed(&self) -> bool {
        self.axes().is_some() && self.frame.position.is_some()
    }

    /// Whether both have the same size, orientation and pixel spacing.
    pub fn stacks_with(&self, other: &Self) -> bool {
        fn close<const N: usize>(a: Option<[f64; N]>, b: Option<[f64; N]>) -> bool {
            a.zip(b).map_or(a == b, |(a, b)| a.iter().zip(b).all(|(a, b)| (a - b).abs() < 1e-3))
        }
        self.header.storage.size == other.header.storage.size
            && close(self.frame.orientation, other.frame.orientation)
            && close(self.frame.pixel_mm, other.frame.pixel_mm)
            && self.header.is_scout() == other.header.is_scout()
    }

    /// Whether both are the same DICOM instance, in two files.
    fn is_copy_of(&self, other: &Self) -> bool {
        !self.header.instance_uid.is_empty()
            && self.header.instance_uid == other.header.instance_uid
            && self.header.path != other.header.path
    }

    fn has_same_pixels(&self, other: &Self) -> Result<bool, Fault> {
        let values = |slice: &Self| Pixels::with(&slice.header, |pixels| pixels.frame(slice.index));
        Ok(self.is_copy_of(other) || values(self)? == values(other)?)
    }

    fn file_name(&self) -> impl std::fmt::Display {
        self.header.path.file_name().unwrap_or_default().display()
    }
}

/// What orders the slices of a series.
#[derive(Clone, Copy)]
enum SortKey {
    /// ImagePositionPatient, along this normal.
    Position(Vector),
    /// SliceLocation, which gives the gaps but not where the slices lie.
    Location,
    InstanceNumber,
}

/// Slices of one size and orientation, in order. There is at least one.
pub struct Series {
    pub slices: Vec<Slice>,
    sort_key: SortKey,
    /// Its number, from 1, if it is one of several passes that share a series' UID.
    pub pass: Option<usize>,
}

impl Series {
    /// Sorts the slices by the best [`SortKey`] that all of them have.
    pub fn new(mut slices: Vec<Slice>) -> Self {
        complete_positions(&mut slices);
        let first_location = slices[0].frame.location;
        let has_locations = slices.iter().all(|slice| slice.frame.location.is_some())
            && slices.iter().any(|slice| slice.frame.location != first_location);
        let sort_key = match slices[0].axes() {
            Some([x, y]) if slices.iter().all(Slice::is_placed) => SortKey::Position(normal(x, y)),
            _ if has_locations => SortKey::Location,
            _ => SortKey::InstanceNumber,
        };
        let series = Self { slices: Vec::new(), sort_key, pass: None };
        let key = |slice: &Slice| series.height(slice).unwrap_or(slice.header.instance_number.unwrap_or(0) as f64);
        slices.sort_by(|a, b| key(a).total_cmp(&key(b)));
        Self { slices, ..series }
    }

    pub fn header(&self) -> &Header {
        &self.slices[0].header
    }

    /// A slice's place along the stack in millimetres, where the series tells it.
    pub fn height(&self, slice: &Slice) -> Option<f64> {
        match self.sort_key {
            SortKey::Position(normal) => Some(dot(normal, slice.frame.position?)),
            SortKey::Location => slice.frame.location,
            SortKey::InstanceNumber => None,
        }
    }

    fn gap(&self, from: &Slice, to: &Slice) -> Option<f64> {
        Some(self.height(to)? - self.height(from)?)
    }

    fn mean_gap(&self, slices: &[&Slice]) -> Option<f64> {
        let [first, .., last] = slices else { return None };
        Some(self.gap(first, last)? / (slices.len() - 1) as f64)
    }

    /// Whether two slices lie at the same position.
    pub fn coincide(&self, a: &Slice, b: &Slice) -> bool {
        self.gap(a, b).is_some_and(|gap| gap.abs() < SAME_POSITION_MM)
    }

    /// The slices without duplicates. Different images at one position are an error.
    pub fn distinct(&self) -> Result<Vec<&Slice>, Fault> {
        let mut kept: Vec<&Slice> = Vec::new();
        for slice in &self.slices {
            match kept.last().filter(|last| self.coincide(last, slice)) {
                None => kept.push(slice),
                Some(last) if last.has_same_pixels(slice)? => {}
                Some(last) => {
                    return Err(Fault::content(format!(
                        "{} and {} hold different images at one position, as several volumes do; put each volume's \
                         files in a folder of their own",
                        last.file_name(),
                        slice.file_name()
                    )));
                }
            }
        }
        Ok(kept)
    }

    /// The geometry of `slices`, which belong to this series, and warnings about what is unknown.
    pub fn space(&self, slices: &[&Slice]) -> Result<(Space, Vec<Warning>), Fault> {
        if slices.iter().any(|slice| slice.is_placed())
            && let Some(unplaced) = slices.iter().find(|slice| !slice.is_placed())
        {
            return Err(Fault::content(format!(
                "{} has no position, while other slices of its series have one; export the series again, or remove \
                 the file if it is no slice",
                unplaced.file_name()
            )));
        }
        let first = slices[0].frame;
        // One slice has no gap, so any will do.
        let gap = match slices {
            [_] => Some(first.stated_gap_mm.or(first.thickness_mm).unwrap_or(1.0)),
            _ => self.mean_gap(slices),
        };
        let (Some([x, y]), Some([dy, dx])) = (slices[0].axes(), first.pixel_mm) else {
            return Ok(self.space_without_positions(slices, gap));
        };
        let Some(gap) = gap.filter(|_| slices[0].is_placed()) else {
            return Ok(self.space_without_positions(slices, gap));
        };
        let step = |direction: Vector, mm: f64| direction.map(|part| part * mm / length(direction));
        let mut space = Space::from_steps([step(normal(x, y), gap), step(y, dy), step(x, dx)], first.position)?;
        space.slice_positions = slices.iter().filter_map(|slice| slice.frame.position).collect();
        space.source = self.header().segments.is_empty().then(|| Arc::new(self.source(slices)));
        Ok((space, Vec::new()))
    }

    fn source(&self, slices: &[&Slice]) -> SourceSeries {
        let source_slice = |Slice { header, index, .. }: &Slice| SourceSlice {
            path: header.path.clone(),
            class_uid: header.class_uid.clone(),
            instance_uid: header.instance_uid.clone(),
            frame_number: (header.frames.len() > 1).then_some(index + 1),
        };
        SourceSeries {
            uids: self.header().uids(),
            shape: self.shape(slices),
            slices: slices.iter().copied().map(source_slice).collect(),
            thickness_mm: slices[0].frame.thickness_mm,
            kernel: self.header().kernel.clone(),
        }
    }

    /// The shape of a volume of `slices`, which belong to this series.
    pub fn shape(&self, slices: &[&Slice]) -> [usize; 3] {
        let [height, width] = self.header().storage.size;
        [slices.len(), height, width]
    }

    /// A geometry with at most a spacing, for slices that lack a position, an orientation or a pixel size.
    fn space_without_positions(&self, slices: &[&Slice], mean_gap: Option<f64>) -> (Space, Vec<Warning>) {
        let first = slices[0];
        let is_even = |mean: &f64| {
            let mut gaps = slices.array_windows().filter_map(|[a, b]| self.gap(a, b));
            gaps.all(|gap| (gap - mean).abs() <= GAP_TOLERANCE * mean.max(1.0))
        };
        // The gap that a file states is trusted only for its own frames, since files may be left out of a series.
        let is_one_file = first.header.frames.len() == slices.len();
        let gap = mean_gap.filter(is_even).or(first.frame.stated_gap_mm.filter(|_| is_one_file));
        let spacing = gap.zip(first.frame.pixel_mm).map(|(dz, [dy, dx])| [dz, dy, dx]);
        let mut warnings = Vec::new();
        if gap.is_none()
            && let Some([dy, dx]) = first.frame.pixel_mm
        {
            let cause =
                format!("its pixels measure {dy} x {dx} mm, but its slices have no positions or even locations");
            warnings.push(unknown_spacing(&cause));
        }
        warnings.extend((slices.len() > 1).then(no_orientation));
        (Space::from_spacing(spacing), warnings)
    }

    /// One line for a list of series to choose from.
    pub fn describe(&self) -> String {
        let header = self.header();
        let [height, width] = header.storage.size;
        let quoted = |label: &str, text: &str| (!text.is_empty()).then(|| format!("{label}{text:?}"));
        let parts = [
            Some(Shape([self.slices.len(), height, width]).to_string()),
            self.mean_gap(&self.slices.iter().collect::<Vec<_>>()).map(|gap| format!("{gap:.2} mm apart")),
            header.modality.clone(),
            quoted("kernel ", &header.kernel),
            quoted("", &header.description),
            self.pass.map(|number| format!("overlapping pass {number}")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

/// Gives slices that have only a SliceLocation a position, where the other slices show how the two relate.
fn complete_positions(slices: &mut [Slice]) {
    const TOLERANCE_MM: f64 = 0.1;
    let known: Vec<(f64, Vector)> =
        slices.iter().filter_map(|slice| slice.frame.location.zip(slice.frame.position)).collect();
    let Some(&(low, start)) = known.iter().min_by(|(a, _), (b, _)| a.total_cmp(b)) else { return };
    let Some(&(high, end)) = known.iter().max_by(|(a, _), (b, _)| a.total_cmp(b)) else { return };
    let position_at = |location: f64| plus(start, scaled(minus(end, start), (location - low) / (high - low)));
    let is_linear = high - low > TOLERANCE_MM
        && known.iter().all(|&(location, position)| length(minus(position_at(location), position)) < TOLERANCE_MM);
    if is_linear {
        for Slice { frame, .. } in slices {
            frame.position = frame.position.or(frame.location.map(position_at));
        }
    }
}

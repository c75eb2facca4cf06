//! Sorts the frames of many files into series, and orders each by position.

use std::collections::BTreeMap;
use std::sync::Arc;

use lungaug_core::{Geometry, Shape};

use super::header::{Frame, Header};
use super::pixels::Pixels;
use crate::space::{dot, no_orientation, normal};
use crate::{Fault, Space, Warning};

/// Slices closer than this many millimetres are at one position.
pub const SAME_PLACE_MM: f64 = 0.005;

/// One frame of one file.
#[derive(Clone)]
pub struct Slice {
    pub header: Arc<Header>,
    pub index: usize,
}

impl Slice {
    pub fn frame(&self) -> &Frame {
        &self.header.frames[self.index]
    }

    fn axes(&self) -> Option<([f64; 3], [f64; 3])> {
        self.frame()
            .orientation
            .map(|[a, b, c, d, e, f]| ([a, b, c], [d, e, f]))
            .filter(|&(x, y)| normal(x, y)[0].is_finite())
    }

    fn is_placed(&self) -> bool {
        self.axes().is_some() && self.frame().position.is_some()
    }

    fn is_like(&self, other: &Self) -> bool {
        fn close<const N: usize>(a: Option<[f64; N]>, b: Option<[f64; N]>) -> bool {
            a.zip(b).map_or(a == b, |(a, b)| a.iter().zip(b).all(|(a, b)| (a - b).abs() < 1e-3))
        }
        let (own, theirs) = (self.frame(), other.frame());
        self.header.storage.size == other.header.storage.size
            && close(own.orientation, theirs.orientation)
            && close(own.pixel_mm, theirs.pixel_mm)
    }

    fn has_same_pixels(&self, other: &Self) -> Result<bool, Fault> {
        if !self.header.instance_uid.is_empty()
            && self.header.instance_uid == other.header.instance_uid
            && self.header.path != other.header.path
        {
            return Ok(true);
        }
        let values = |slice: &Self| Pixels::with(&slice.header, |pixels| pixels.frame(slice.index));
        Ok(values(self)? == values(other)?)
    }
}

/// Slices of one size and orientation, in order. There is at least one.
pub struct Series {
    pub(super) slices: Vec<Slice>,
}

pub fn group(headers: Vec<Header>) -> Result<Vec<Series>, Fault> {
    let mut by_identity = BTreeMap::<_, Vec<Vec<Slice>>>::new();
    for header in headers.into_iter().map(Arc::new) {
        // An anonymiser may have emptied the UID, and then other things must tell series apart.
        let stand_in = header.series_uid.is_empty().then(|| (header.description.clone(), header.kernel.clone()));
        let own_file = (!header.segments.is_empty()).then(|| header.path.clone());
        let stacks = by_identity
            .entry((header.numbers[0], header.series_uid.clone(), stand_in, header.patient, own_file))
            .or_default();
        for slice in (0..header.frames.len()).map(|index| Slice { header: header.clone(), index }) {
            match stacks
                .iter()
                .rev()
                .take(64)
                .position(|stack| stack[0].is_like(&slice) && stack[0].header.is_scout == header.is_scout)
            {
                Some(from_end) => {
                    stacks.iter_mut().nth_back(from_end).into_iter().for_each(|stack| stack.push(slice.clone()))
                }
                None => stacks.push(vec![slice]),
            }
        }
    }
    let mut all = Vec::new();
    for mut stacks in by_identity.into_values() {
        // A lone picture in a stack's series is the plan of its slices.
        keep_if_any(&mut stacks, |stack| stack.len() > 1);
        all.extend(stacks.into_iter().flat_map(split_by_acquisition).map(Series::ordered));
    }
    keep_if_any(&mut all, |series| !series.header().is_scout);
    keep_if_any(&mut all, |series| series.header().segments.is_empty());
    keep_if_any(&mut all, |series| series.slices[0].is_placed());
    Ok(all)
}

fn keep_if_any<T>(items: &mut Vec<T>, is_wanted: impl Fn(&T) -> bool) {
    if items.iter().any(&is_wanted) {
        items.retain(is_wanted);
    }
}

/// Acquisitions that each scan one range again, such as two phases of breath, are series of their own.
fn split_by_acquisition(stack: Vec<Slice>) -> Vec<Vec<Slice>> {
    let series = Series::ordered(stack);
    let repeats = series
        .slices
        .array_windows()
        .filter(|[a, b]| series.coincide(a, b) && a.header.numbers[1] != b.header.numbers[1])
        .count();
    if 4 * repeats < series.slices.len() {
        return vec![series.slices];
    }
    let mut by_acquisition = BTreeMap::<_, Vec<Slice>>::new();
    series.slices.into_iter().for_each(|slice| by_acquisition.entry(slice.header.numbers[1]).or_default().push(slice));
    by_acquisition.into_values().collect()
}

pub fn choose(found: &mut Vec<Series>, choice: Option<&str>) -> Result<Series, Fault> {
    let is_chosen = |&index: &usize| {
        let header = found[index].header();
        choice.is_none_or(|choice| {
            choice.parse() == Ok(index + 1)
                || choice == header.series_uid
                || choice.eq_ignore_ascii_case(&header.description)
        })
    };
    if let [index] = (0..found.len()).filter(is_chosen).collect::<Vec<_>>()[..] {
        return Ok(found.swap_remove(index));
    }
    if found.is_empty() {
        return Err(Fault::content(
            "it holds no DICOM image and no data set; give one image file, a series' folder or a data set",
        ));
    }
    let listing: String =
        (1..).zip(found.iter()).map(|(number, series)| format!("\n    {number}: {}", series.describe())).collect();
    let cause =
        choice.map_or("it holds several series".into(), |choice| format!("`{choice}` does not name one of its series"));
    Err(Fault::content(format!("{cause}; choose one by its number, with --series or a `series` column{listing}")))
}

impl Series {
    fn ordered(slices: Vec<Slice>) -> Self {
        let mut series = Self { slices };
        let is_placed = series.is_placed();
        let key =
            |slice: &Slice| if is_placed { series.height(slice) } else { slice.header.numbers[2].unwrap_or(0) as f64 };
        let mut keyed: Vec<_> = series.slices.iter().map(|slice| (key(slice), slice.clone())).collect();
        keyed.sort_by(|a, b| a.0.total_cmp(&b.0));
        series.slices = keyed.into_iter().map(|(_, slice)| slice).collect();
        series
    }

    pub(super) fn header(&self) -> &Header {
        &self.slices[0].header
    }

    /// A number that is the same for all series of one patient.
    pub fn patient(&self) -> u64 {
        self.header().patient
    }

    /// Its files.
    pub fn files(&self) -> impl Iterator<Item = &std::path::Path> {
        self.slices.iter().map(|slice| slice.header.path.as_path())
    }

    fn is_placed(&self) -> bool {
        self.slices.iter().all(Slice::is_placed)
    }

    fn height(&self, slice: &Slice) -> f64 {
        self.slices[0]
            .axes()
            .zip(slice.frame().position)
            .map_or(f64::NAN, |((x, y), position)| dot(normal(x, y), position))
    }

    pub(super) fn coincide(&self, a: &Slice, b: &Slice) -> bool {
        (self.height(a) - self.height(b)).abs() < SAME_PLACE_MM
    }

    /// The slices without those that are there twice.
    pub(super) fn distinct(&self) -> Result<Vec<&Slice>, Fault> {
        let mut kept: Vec<&Slice> = Vec::new();
        for slice in &self.slices {
            match kept.last().filter(|last| self.coincide(last, slice)) {
                None => kept.push(slice),
                Some(last) if last.has_same_pixels(slice)? => {}
                Some(last) => {
                    let [a, b] =
                        [last, &slice].map(|slice| slice.header.path.file_name().unwrap_or_default().display());
                    let cause = format!("{a} and {b} hold different images at one position, as several volumes do");
                    return Err(Fault::content(format!("{cause}; put each volume's files in a folder of their own")));
                }
            }
        }
        Ok(kept)
    }

    /// Where these of its slices lie.
    pub(super) fn space(&self, slices: &[&Slice]) -> Result<(Space, Option<Warning>), Fault> {
        let (first, last) = (slices[0].frame(), slices[slices.len() - 1]);
        let (Some((x, y)), Some([dy, dx]), true) = (slices[0].axes(), first.pixel_mm, self.is_placed()) else {
            let spacing = first.pixel_mm.map(|[dy, dx]| [first.slice_mm.unwrap_or(1.0), dy, dx]);
            return Ok((Geometry { spacing, ..Geometry::default() }.into(), (slices.len() > 1).then(no_orientation)));
        };
        let gap = if slices.len() > 1 {
            (self.height(last) - self.height(slices[0])) / (slices.len() - 1) as f64
        } else {
            first.slice_mm.unwrap_or(1.0)
        };
        let scaled = |vector: [f64; 3], mm: f64| vector.map(|part| part * mm / crate::space::length(vector));
        let space = Space::from_steps([scaled(normal(x, y), gap), scaled(y, dy), scaled(x, dx)], first.position)?;
        Ok((
            Space { slice_positions: slices.iter().filter_map(|slice| slice.frame().position).collect(), ..space },
            None,
        ))
    }

    fn describe(&self) -> String {
        let (header, [height, width]) = (self.header(), self.header().storage.size);
        let span = self.height(&self.slices[self.slices.len() - 1]) - self.height(&self.slices[0]);
        let gap = Some(span / (self.slices.len() - 1) as f64)
            .filter(|gap| gap.is_finite())
            .map(|gap| format!("{gap:.2} mm apart"));
        let quoted = |label: &str, text: &str| (!text.is_empty()).then(|| format!("{label}{text:?}"));
        let parts = [
            Some(Shape([self.slices.len(), height, width]).to_string()),
            gap,
            header.modality.clone(),
            quoted("kernel ", &header.kernel),
            quoted("", &header.description),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

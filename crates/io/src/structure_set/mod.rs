//! RT structure sets: which structures are read, which scan they belong to, and the label map that they give.

mod fill;
mod slices;

use std::path::{Path, PathBuf};

use lungaug_core::{LabelScheme, Remedy, Voxels, Warning, counted, same_name};
use rayon::prelude::*;
use serde::Serialize;
pub use slices::Contour;
use slices::Slices;

use crate::codecs;
use crate::error::{At, Fault, Result};
use crate::format::Format;
use crate::mask::PlacedMask;
use crate::read_options::ReadOptions;
use crate::segments::{Layers, Segment, merge_segments};
use crate::source::SeriesUids;
use crate::space::Space;

const MAX_CHOSEN: usize = 254;
/// What may stand beside `lung` in the name of a whole lung, as in `Lung_L` and `Total Lungs`.
const LUNG_QUALIFIERS: [&str; 11] = ["", "l", "r", "lt", "rt", "left", "right", "both", "total", "whole", "bilateral"];

/// What an RT structure set lists. Its contours stay in the file until they are rasterised.
#[derive(Clone, Debug)]
pub struct StructureSet {
    /// Its file.
    pub path: PathBuf,
    /// Its structures, in the file's order.
    pub structures: Vec<ListedStructure>,
    pub(crate) frames_of_reference: Vec<String>,
    pub(crate) series_uids: Vec<String>,
}

/// One structure of a [`StructureSet`].
#[derive(Clone, Debug, Serialize)]
pub struct ListedStructure {
    /// Its name.
    pub name: String,
    /// The number of its closed contours. A point or a line has none.
    pub contours: usize,
    /// The ROI number that links it to its contours.
    #[serde(skip)]
    pub(crate) number: i64,
}

impl StructureSet {
    /// The files of the structure sets that `path` is, or that lie under it. A build without DICOM finds none.
    pub fn files(path: &Path) -> Vec<PathBuf> {
        #[cfg(feature = "dicom")]
        if Format::of(path) == Format::Dicom {
            return codecs::dicom::structure_set::files(path);
        }
        Vec::new()
    }

    /// Reads the list of structures, and the references to their scan.
    pub fn read(path: &Path) -> Result<Self> {
        cfg_select! {
            feature = "dicom" => codecs::dicom::structure_set::read(path).at(path),
            _ => Err(Format::Dicom.not_built().at(path)),
        }
    }

    fn contours(&self, numbers: &[i64]) -> Result<Vec<Vec<Contour>>, Fault> {
        cfg_select! {
            feature = "dicom" => codecs::dicom::structure_set::contours(&self.path, numbers),
            _ => Err(Format::Dicom.not_built()),
        }
    }

    /// Whether it refers to this series. A set that names no series belongs to those of its frame of reference.
    pub fn is_drawn_on(&self, series: &SeriesUids) -> bool {
        if self.series_uids.is_empty() {
            self.frames_of_reference.contains(&series.frame_of_reference)
        } else {
            self.series_uids.contains(&series.series)
        }
    }

    /// The structures that `scheme` names. If it names nothing, all that have contours.
    fn chosen(&self, scheme: &LabelScheme) -> Vec<&ListedStructure> {
        let is_chosen = |structure: &&ListedStructure| match scheme.names.is_empty() {
            true => structure.contours > 0,
            false => scheme.label_of(&structure.name).is_some(),
        };
        self.structures.iter().filter(is_chosen).collect()
    }

    /// The [chosen](Self::chosen) structures as segments, numbered from 1.
    pub(crate) fn segments(&self, scheme: &LabelScheme) -> Vec<Segment> {
        let numbered = (1..=u8::MAX).zip(self.chosen(scheme));
        numbered.map(|(label, structure)| Segment { name: structure.name.clone(), label, layer: 0 }).collect()
    }

    /// The names of the structures that are a whole lung, or both. It is an error if there are none.
    pub fn lung_names(&self) -> Result<Vec<String>, Fault> {
        let lungs = self.structures.iter().filter(|structure| structure.contours > 0 && is_lung(&structure.name));
        let names: Vec<String> = lungs.map(|structure| structure.name.clone()).collect();
        if names.is_empty() {
            return Err(Fault::content(format!(
                "none of its structures is named as a lung is, such as `Lung_L` or `Lungs`; convert those that are \
                 lung to a mask (it has {})",
                self.listing()
            )));
        }
        Ok(names)
    }

    fn listing(&self) -> String {
        let drawn = self.structures.iter().filter(|structure| structure.contours > 0);
        let names: Vec<String> = drawn.map(|structure| format!("`{}`", structure.name)).collect();
        if names.is_empty() { "no closed contours".into() } else { names.join(", ") }
    }

    /// The chosen structures as a label map on an image's grid. The options' map is not applied.
    pub(crate) fn rasterise(
        &self,
        shape: [usize; 3],
        space: &Space,
        read_options: &ReadOptions,
    ) -> Result<PlacedMask, Fault> {
        let chosen = self.chosen(&read_options.scheme);
        self.check_choice(&chosen, &read_options.scheme)?;
        let series = space.source.as_ref().map(|source| &source.uids);
        let mut warnings = Vec::from_iter(series.map(|series| self.check_scan(series)).transpose()?.flatten());
        warnings.extend(missing_warning(&chosen, &read_options.scheme));

        let slices = Slices::new(shape, space, series.is_some_and(|series| self.is_drawn_on(series)))?;
        let numbers: Vec<i64> = chosen.iter().map(|structure| structure.number).collect();
        let contours = self.contours(&numbers)?;
        let filled: Vec<_> = chosen.par_iter().zip(contours).map(|(one, own)| slices.fill(&one.name, own)).collect();
        let filled = filled.into_iter().collect::<Result<Vec<_>, _>>()?;
        let outside: usize = filled.iter().map(|structure| structure.contours_outside).sum();
        if outside > 0 && filled.iter().all(|structure| structure.runs.is_empty()) {
            return Err(another_scan("its contours lie outside the image"));
        }
        if outside > 0 {
            let message = format!("the image lacks all or part of {}, which is left out", counted(outside, "contours"));
            warnings.push(Warning::new("contours_outside", message));
        }

        let mut segments = self.segments(&read_options.scheme);
        let mut layers = Layers::new(shape)?;
        for (segment, structure) in segments.iter_mut().zip(&filled) {
            segment.layer = layers.add(segment.label, &structure.runs)?;
        }
        let names = read_options.naming(&segments)?.scheme.names.into_iter().collect();
        let labels = self.merge(&layers.into_voxels(), &segments, read_options)?;
        Ok(PlacedMask { labels, names, warnings })
    }

    fn check_choice(&self, chosen: &[&ListedStructure], scheme: &LabelScheme) -> Result<(), Fault> {
        let cause = if chosen.len() > MAX_CHOSEN {
            format!("it has over {MAX_CHOSEN} structures")
        } else if !chosen.is_empty() {
            return Ok(());
        } else if scheme.names.is_empty() {
            return Err(Fault::content("it has no closed contours; export a set with the structures that were drawn"));
        } else {
            let names: Vec<String> = scheme.names.values().map(|name| format!("`{name}`")).collect();
            format!("it has no structure {}", names.join(" or "))
        };
        let text = format!("{cause}; choose structures by name (it has {})", self.listing());
        Err(Fault::with_remedy(text, Remedy::NameLabel(1)))
    }

    /// Series that share a frame of reference share their coordinates, so a set of one is valid on the others.
    fn check_scan(&self, series: &SeriesUids) -> Result<Option<Warning>, Fault> {
        let can_compare_frames = !series.frame_of_reference.is_empty() && !self.frames_of_reference.is_empty();
        if can_compare_frames && !self.frames_of_reference.contains(&series.frame_of_reference) {
            return Err(another_scan("its frame of reference is not the image's"));
        }
        if self.series_uids.is_empty() || series.series.is_empty() || self.is_drawn_on(series) {
            return Ok(None);
        }
        if !can_compare_frames {
            return Err(another_scan("it refers to another series"));
        }
        let message = "it was drawn on another series in the image's frame of reference; check that the anatomy has \
                       not moved between the two";
        Ok(Some(Warning::new("other_series", message)))
    }

    /// A planning export has a body outline around all else, so the usual remedy for an overlap is to read less.
    fn merge(
        &self,
        layers: &[Voxels<u8>],
        segments: &[Segment],
        read_options: &ReadOptions,
    ) -> Result<Voxels<'static, u8>, Fault> {
        merge_segments(layers, segments, read_options).map_err(|fault| match fault {
            Fault::Content(mut message) => {
                message.text += &format!(", or choose structures by name (it has {})", self.listing());
                if read_options.scheme.names.is_empty() && read_options.priority.is_empty() {
                    message.remedy = Some(Remedy::NameLabel(1));
                }
                Fault::Content(message)
            }
            other => other,
        })
    }
}

fn another_scan(evidence: &str) -> Fault {
    Fault::content(format!("it belongs to another scan, since {evidence}; give the series that it was drawn on"))
}

/// Some patients lack a structure, so a name without contours is no error. It may still be a typing slip.
fn missing_warning(chosen: &[&ListedStructure], scheme: &LabelScheme) -> Option<Warning> {
    let is_drawn = |name: &str| chosen.iter().any(|one| one.contours > 0 && same_name(&one.name, name));
    let missing = scheme.names.iter().filter(|&(&label, name)| label != 0 && !is_drawn(name));
    let names: Vec<String> = missing.map(|(_, name)| format!("`{name}`")).collect();
    (!names.is_empty())
        .then(|| Warning::new("missing_structure", format!("it has no contours of {}", names.join(" or "))))
}

fn is_lung(name: &str) -> bool {
    let letters: String = name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect();
    let Some((before, after)) = letters.split_once("lung") else { return false };
    LUNG_QUALIFIERS.contains(&before) && LUNG_QUALIFIERS.contains(&after.strip_prefix('s').unwrap_or(after))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_lungs_count_as_lungs() {
        assert!(["Lung_L", "Lungs", "Right Lung", "lung-rt", "Total_Lungs"].into_iter().all(is_lung));
        assert!(!["Lungs-GTV", "GTV_lung", "Lung_RUL", "Lung V20", "BODY"].into_iter().any(is_lung));
    }
}

//! The study files in `xtask/reproduce`, and how they are adapted to a profile and a data set.
//!
//! Each has a file in `profiles`, with a table for each profile. Its keys override the study's, and those of its own
//! table `crops` do too where the images are small crops. `without_arms` lists arms to leave out.

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::Deserialize;
use toml::{Table, Value};

/// A class with a smaller fraction of the labelled lung than this has too few single-class ROIs to learn from.
const MIN_CLASS_FRACTION: f64 = 0.01;
/// The side in pixels of the slices of Kayal et al., and the largest side that counts as a crop.
const SLICE_SIDE: f64 = 512.0;
const MAX_CROP_SIDE: usize = 96;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Profile {
    /// A smoke test of a few seconds, whose scores mean nothing
    Smoke,
    /// At most 90 minutes for each study on two cores
    Cpu,
    /// The papers' own settings, which need a GPU
    Paper,
}

impl Profile {
    pub fn name(self) -> &'static str {
        match self {
            Self::Smoke => "smoke",
            Self::Cpu => "cpu",
            Self::Paper => "paper",
        }
    }
}

#[derive(Clone, Copy)]
pub enum StudyFile {
    Kayal,
    Bae,
    Scanners,
    Auto,
}

impl StudyFile {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kayal => "kayal",
            Self::Bae => "bae",
            Self::Scanners => "scanners",
            Self::Auto => "auto",
        }
    }

    /// The TOML of the study, and that of its profiles.
    fn texts(self) -> [&'static str; 2] {
        match self {
            Self::Kayal => {
                [include_str!("../../reproduce/kayal.toml"), include_str!("../../reproduce/profiles/kayal.toml")]
            }
            Self::Bae => [include_str!("../../reproduce/bae.toml"), include_str!("../../reproduce/profiles/bae.toml")],
            Self::Scanners => {
                [include_str!("../../reproduce/scanners.toml"), include_str!("../../reproduce/profiles/scanners.toml")]
            }
            Self::Auto => {
                [include_str!("../../reproduce/auto.toml"), include_str!("../../reproduce/profiles/auto.toml")]
            }
        }
    }

    /// The study for a profile and a data set. `data_note` leads its report.
    pub fn adapted(self, profile: Profile, inspection: &Inspection, data_note: Option<&str>) -> Result<Table> {
        let [study, profiles] = self.texts();
        // Elastic displacements are in pixels of a whole slice. On a crop they shrink, which keeps the strain.
        let scale = inspection.crop_side().map_or(1.0, |side| side as f64 / SLICE_SIDE);
        let mut study: Table = study.replace("shift=1..20", &format!("shift={scale}..{}", 20.0 * scale)).parse()?;

        let mut profiles: Table = profiles.parse()?;
        let mut overrides = take_table(&mut profiles, profile.name())
            .with_context(|| format!("`{}` follows no paper; use the profile cpu", self.name()))?;
        let for_crops = take_table(&mut overrides, "crops").filter(|_| inspection.crop_side().is_some());
        apply(&mut study, overrides);
        apply(&mut study, for_crops.unwrap_or_default());

        let settings = study["settings"].as_table_mut().context("each study has settings")?;
        match self {
            Self::Kayal => settings.insert("disease".into(), inspection.disease_labels().into()),
            Self::Bae => settings.insert("classes".into(), inspection.texture_classes().into()),
            Self::Scanners | Self::Auto => None,
        };
        if let Some(note) = data_note {
            study["notes"].as_array_mut().context("each profile has notes")?.insert(0, note.into());
        }
        Ok(study)
    }
}

fn take_table(parent: &mut Table, key: &str) -> Option<Table> {
    parent.remove(key)?.try_into().ok()
}

/// Settings are merged, notes are added, and other keys are replaced.
fn apply(study: &mut Table, overrides: Table) {
    for (key, value) in overrides {
        let target = if key == "without_arms" { "arms" } else { &key };
        match (key.as_str(), study.get_mut(target), value) {
            ("settings", Some(Value::Table(settings)), Value::Table(changes)) => settings.extend(changes),
            ("notes", Some(Value::Array(notes)), Value::Array(more)) => notes.extend(more),
            ("without_arms", Some(Value::Array(arms)), Value::Array(names)) => {
                arms.retain(|arm| !names.contains(&arm["name"]))
            }
            (_, _, value) => drop(study.insert(key, value)),
        }
    }
}

/// The part of `lungaug inspect --json` that describes a data set's labels.
#[derive(Deserialize)]
pub struct Inspection {
    layout: Option<String>,
    /// Each image shape with its number of images, the most frequent first.
    #[serde(default)]
    sizes: Vec<([usize; 3], usize)>,
    #[serde(default)]
    labels: Vec<LabelFraction>,
}

#[derive(Deserialize)]
struct LabelFraction {
    label: i64,
    /// The fraction of all pixels that have this label.
    share: f64,
}

impl Inspection {
    /// The longer side of the most frequent image shape, if that is small enough to be a crop around a finding.
    fn crop_side(&self) -> Option<usize> {
        let ([_, height, width], _) = self.sizes.first()?;
        Some(*height.max(width)).filter(|&side| side <= MAX_CROP_SIDE)
    }

    fn lung_labels(&self) -> impl Iterator<Item = &LabelFraction> {
        self.labels.iter().filter(|entry| entry.label > 0)
    }

    /// Every label above 1, or label 1 if the masks are binary.
    fn disease_labels(&self) -> Vec<i64> {
        let is_binary = self.lung_labels().all(|entry| entry.label == 1);
        self.lung_labels().map(|entry| entry.label).filter(|&label| label > 1 || is_binary).collect()
    }

    /// The labels that cover enough of the lung. A data set with a folder of ROIs for each class needs no list.
    fn texture_classes(&self) -> Vec<i64> {
        if self.layout.as_deref() == Some("classes") {
            return Vec::new();
        }
        let lung_fraction: f64 = self.lung_labels().map(|entry| entry.share).sum();
        let frequent = self.lung_labels().filter(|entry| entry.share >= MIN_CLASS_FRACTION * lung_fraction);
        frequent.map(|entry| entry.label).collect()
    }
}

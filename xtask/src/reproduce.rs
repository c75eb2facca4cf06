//! `cargo xtask reproduce`: runs the experiments of Kayal et al. and Bae et al. as studies.
//!
//! The study files in `xtask/reproduce` have the papers' settings, and a profile scales them down.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::Deserialize;
use xshell::{Shell, cmd};

use crate::cargo::binary;

/// A class with a smaller fraction of the labelled lung than this has too few single-class ROIs to learn from.
const MIN_CLASS_FRACTION: f64 = 0.01;

#[derive(Clone, Copy, ValueEnum)]
enum Selection {
    /// Kayal et al., spectral augmentation: the 14 arms of their Table 1
    Kayal,
    /// Bae et al., Perlin-noise mixing: accuracy on ROIs and on whole lungs
    Bae,
    /// Both papers
    All,
}

#[derive(Clone, Copy)]
enum Paper {
    Kayal,
    Bae,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Profile {
    /// A smoke test of a few seconds, whose scores mean nothing
    Smoke,
    /// Under an hour for each paper on two cores
    Cpu,
    /// The papers' own settings, which need a GPU
    Paper,
}

#[derive(clap::Args)]
pub struct Reproduce {
    /// The paper to reproduce
    paper: Selection,
    /// The data set to train and test on [default: synthetic scans]
    #[arg(long, value_name = "DATASET")]
    data: Option<PathBuf>,
    /// How far the experiment is scaled down
    #[arg(long, default_value = "cpu")]
    profile: Profile,
    /// The folder for the studies [default: target/reproduce]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// More options for `lungaug compare`, such as --disease 2, --seeds 3 or --slurm
    #[arg(last = true)]
    arguments: Vec<String>,
}

impl Reproduce {
    /// Both papers on synthetic scans, for a few steps.
    pub fn smoke_test(output: &Path) -> Self {
        let output = Some(output.to_owned());
        Self { paper: Selection::All, data: None, profile: Profile::Smoke, output, arguments: Vec::new() }
    }

    pub fn run(self, shell: &Shell) -> Result<()> {
        let lungaug = binary(shell)?;
        let folder = match &self.output {
            Some(output) => std::path::absolute(output)?,
            None => shell.current_dir().join("target/reproduce"),
        };
        let dataset = match &self.data {
            Some(data) => std::path::absolute(data)?,
            None => self.write_phantom(shell, &lungaug, &folder)?,
        };
        let inspection = cmd!(shell, "{lungaug} inspect {dataset} --json").quiet().read()?;
        let inspection: Inspection = serde_json::from_str(&inspection)?;

        let profile = self.profile.to_possible_value().context("each profile has a name")?;
        let arguments = &self.arguments;
        for paper in self.paper.papers() {
            let name = format!("{}-{}", paper.name(), profile.get_name());
            let file = folder.join(format!("{name}.toml"));
            let output = folder.join(&name);
            shell.write_file(&file, self.study(paper, &inspection)?.to_string())?;
            cmd!(shell, "{lungaug} compare {file} --data {dataset} --output {output} {arguments...}").run()?;
        }
        Ok(())
    }

    /// Writes a synthetic data set, and returns the path of its CSV.
    fn write_phantom(&self, shell: &Shell, lungaug: &Path, folder: &Path) -> Result<PathBuf> {
        let [patients, slices, size] =
            if self.profile == Profile::Smoke { ["8", "6", "192"] } else { ["24", "8", "512"] };
        let cohort = folder.join(format!("phantom-{size}"));
        cmd!(shell, "{lungaug} phantom --patients {patients} --slices {slices} --size {size} --force -o {cohort}")
            .ignore_stdout()
            .run()?;
        Ok(cohort.join("index.csv"))
    }

    /// The paper's study file, adapted to the profile and to the data set's labels.
    fn study(&self, paper: Paper, inspection: &Inspection) -> Result<toml::Table> {
        let scaling = paper.scaling(self.profile);
        let mut settings: toml::Table = scaling.settings.parse()?;
        match paper {
            Paper::Kayal => settings.insert("disease".into(), inspection.disease_labels().into()),
            Paper::Bae => settings.insert("classes".into(), inspection.texture_classes().into()),
        };

        // Elastic displacements are in pixels, so they shrink with the resolution.
        let zoom = settings.get("zoom").and_then(toml::Value::as_float).unwrap_or(1.0);
        let shift = format!("shift={zoom}..{}", 20.0 * zoom);
        let mut study: toml::Table = paper.study_file().replace("shift=1..20", &shift).parse()?;
        study["settings"].as_table_mut().context("each study has settings")?.extend(settings);
        study.extend(scaling.design.parse::<toml::Table>()?);

        let data_note = match self.data {
            Some(_) => "The cohort is not the paper's, so only the ranking of the published scores is comparable.",
            None => "The data is synthetic: it is lungaug's phantom. These scores say nothing about patients.",
        };
        study.insert("notes".into(), vec![data_note, scaling.note].into());
        Ok(study)
    }
}

impl Selection {
    fn papers(self) -> Vec<Paper> {
        match self {
            Self::Kayal => vec![Paper::Kayal],
            Self::Bae => vec![Paper::Bae],
            Self::All => vec![Paper::Kayal, Paper::Bae],
        }
    }
}

/// What a profile changes in a paper's study.
struct Scaling {
    /// TOML that overrides top-level keys of the study file.
    design: &'static str,
    /// TOML that overrides keys of its `[settings]`.
    settings: &'static str,
    /// What the report says about the profile.
    note: &'static str,
}

impl Paper {
    fn name(self) -> &'static str {
        match self {
            Self::Kayal => "kayal",
            Self::Bae => "bae",
        }
    }

    fn study_file(self) -> &'static str {
        match self {
            Self::Kayal => include_str!("../reproduce/kayal.toml"),
            Self::Bae => include_str!("../reproduce/bae.toml"),
        }
    }

    fn scaling(self, profile: Profile) -> Scaling {
        const SMOKE_NOTE: &str = "This is the smoke profile. It trains for a few steps, so its scores mean nothing.";
        match (self, profile) {
            (Self::Kayal, Profile::Smoke) => Scaling {
                design: "seeds = 2\nsizes = ['50%', '100%']",
                settings: "width = 2\nzoom = 0.25\nsteps = 2\nvalidations = 1\npatience = 0",
                note: SMOKE_NOTE,
            },
            (Self::Kayal, Profile::Cpu) => Scaling {
                design: "seeds = 3\nsizes = ['30%', '100%']",
                settings: "width = 16\nzoom = 0.25\nsteps = 700\nvalidations = 4\npatience = 0",
                note: "This is the cpu profile. It has three seeds and two training set sizes. Slices are resampled to \
                       a quarter of their resolution, and elastic displacements are scaled to match. The network has \
                       16 base channels and not 32. It trains for 700 steps, and keeps the best of four validated \
                       checkpoints.",
            },
            (Self::Kayal, Profile::Paper) => Scaling {
                design: "",
                settings: "",
                note: "This is the paper profile. The training set sizes are the paper's fractions of the training \
                       patients, and the grid cells are labelled from the masks. Rotations are in both directions, \
                       scaling is from 0.9 to 1.1, and the DWT uses the Haar wavelet with two levels.",
            },
            (Self::Bae, Profile::Smoke) => Scaling {
                design: "seeds = 2",
                settings: "width = 2\nsteps = 4\nvalidations = 1\nroi_size = 8\npatience = 0",
                note: SMOKE_NOTE,
            },
            (Self::Bae, Profile::Cpu) => Scaling {
                design: "",
                settings: "width = 16\nsteps = 1500\nvalidations = 1\npatience = 0\nkeep = 'last'",
                note: "This is the cpu profile. The network has 16 base channels and not 32, and trains for 1,500 \
                       steps with no early stopping.",
            },
            (Self::Bae, Profile::Paper) => Scaling {
                design: "",
                settings: "",
                note: "This is the paper profile. The paper does not give its rule for early stopping, and here it is \
                       three epochs without improvement. ROIs are sampled from the labelled slices, whole lungs are \
                       labelled by sliding-window inference with overlap, there is one reader, and tests are paired by \
                       seeds.",
            },
        }
    }
}

/// The part of `lungaug inspect --json` that describes a data set's labels.
#[derive(Deserialize)]
struct Inspection {
    layout: Option<String>,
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

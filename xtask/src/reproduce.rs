//! Both papers as studies. The studies in `xtask/reproduce` have the papers' settings, and a profile scales them down.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::checks::binary;

/// A class with less of the labelled lung than this has too few pure ROIs to learn from.
const LEAST_CLASS_SHARE: f64 = 0.01;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Paper {
    /// Spectral augmentation: the 14 arms of Table 1
    Kayal,
    /// Perlin mixing: ROI and whole-lung accuracy
    Bae,
    /// Both
    All,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Profile {
    /// Seconds: it shows only that everything runs
    Smoke,
    /// Under an hour for each paper on two cores
    Cpu,
    /// The papers' own settings, which are work for a GPU
    Paper,
}

#[derive(clap::Args)]
pub struct Reproduce {
    pub paper: Paper,
    /// A data set [default: the phantom]
    #[arg(long, value_name = "DATASET")]
    pub data: Option<PathBuf>,
    #[arg(long, default_value = "cpu")]
    pub profile: Profile,
    /// The folder for the studies [default: target/reproduce]
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
    /// More options for `lungaug compare`, such as --disease 2, --seeds 3 or --slurm
    #[arg(last = true)]
    pub arguments: Vec<String>,
}

/// What a profile changes in a study: keys of its file, then what the report says of that.
fn scaling(paper: Paper, profile: Profile) -> (&'static str, &'static str) {
    const SMOKE: &str = "This is the smoke profile. It trains for a few steps, so its scores mean nothing.";
    match (paper, profile) {
        (Paper::Bae, Profile::Smoke) => {
            ("seeds = 2\nsettings = { width = 2, steps = 4, validations = 1, roi_size = 8, patience = 0 }", SMOKE)
        }
        (_, Profile::Smoke) => (
            "seeds = 2\nsizes = ['50%', '100%']\nsettings = { width = 2, zoom = 0.25, steps = 2, validations = 1, patience = 0 }",
            SMOKE,
        ),
        (Paper::Bae, Profile::Cpu) => (
            "settings = { width = 16, steps = 1500, validations = 1, patience = 0, keep = 'last' }",
            "This is the cpu profile. The network has width 16 and not 32, and trains for 1,500 steps with no early stopping.",
        ),
        (_, Profile::Cpu) => (
            "seeds = 3\nsizes = ['30%', '100%']\n\
             settings = { width = 16, zoom = 0.25, steps = 700, validations = 4, patience = 0 }",
            "This is the cpu profile. It has three seeds and two training sizes. Slices have a quarter of their resolution, \
             and the elastic shift shrinks with them. The network has width 16 and not 32, and trains for 700 steps, of which \
             the best of four validations is kept.",
        ),
        (Paper::Bae, Profile::Paper) => (
            "",
            "This is the paper profile. The paper does not give its rule for early stopping, and here it is three epochs \
             without improvement. ROIs are drawn from the labelled slices, whole lungs are labelled with overlapping tiles, \
             there is one reader, and tests are paired by seeds.",
        ),
        (_, Profile::Paper) => (
            "",
            "This is the paper profile. The sizes are the paper's shares of the training patients, and the cells are made from \
             the masks. Rotations go either way, scaling is from 0.9 to 1.1, and the DWT is Haar's with two levels.",
        ),
    }
}

impl Reproduce {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let lungaug = binary(shell)?;
        let profile = clap::ValueEnum::to_possible_value(&self.profile).context("each profile has a name")?;
        let folder =
            self.output.as_ref().map_or(Ok(shell.current_dir().join("target/reproduce")), std::path::absolute)?;
        let dataset = match &self.data {
            Some(data) => std::path::absolute(data)?,
            None => self.phantom(shell, &lungaug, &folder)?,
        };
        let inspection: Value =
            serde_json::from_str(&cmd!(shell, "{lungaug} inspect {dataset} --json").quiet().read()?)?;
        for (paper, name) in [(Paper::Kayal, "kayal"), (Paper::Bae, "bae")] {
            if [paper, Paper::All].contains(&self.paper) {
                let name = format!("{name}-{}", profile.get_name());
                let (file, output, arguments) =
                    (folder.join(format!("{name}.toml")), folder.join(&name), &self.arguments);
                shell.write_file(&file, self.study(paper, &inspection)?.to_string())?;
                cmd!(shell, "{lungaug} compare {file} --data {dataset} --output {output} {arguments...}").run()?;
            }
        }
        Ok(())
    }

    fn phantom(&self, shell: &Shell, lungaug: &Path, folder: &Path) -> Result<PathBuf> {
        let [patients, slices, size] =
            if self.profile == Profile::Smoke { ["8", "6", "192"] } else { ["24", "8", "512"] };
        let cohort = folder.join(format!("phantom-{size}"));
        cmd!(shell, "{lungaug} phantom --patients {patients} --slices {slices} --size {size} --force -o {cohort}")
            .ignore_stdout()
            .run()?;
        Ok(cohort.join("index.csv"))
    }

    fn study(&self, paper: Paper, inspection: &Value) -> Result<toml::Table> {
        let (changes, scaling_note) = scaling(paper, self.profile);
        let mut changes: toml::Table = changes.parse()?;
        let mut settings =
            changes.remove("settings").and_then(|settings| settings.as_table().cloned()).unwrap_or_default();
        let zoom = settings.get("zoom").and_then(toml::Value::as_float).unwrap_or(1.0);
        let text = if paper == Paper::Bae {
            include_str!("../reproduce/bae.toml")
        } else {
            include_str!("../reproduce/kayal.toml")
        };
        let mut study: toml::Table = text.replace("shift=1..20", &format!("shift={zoom}..{}", 20.0 * zoom)).parse()?;

        // Later options override these, and the report lists the settings that were used.
        let (key, labels) = labels(paper, inspection);
        settings.insert(key.into(), labels.into());
        study["settings"].as_table_mut().context("each study has settings")?.extend(settings);
        study.extend(changes);
        let cohort_note = match self.data {
            Some(_) => "The cohort is not the paper's, so the published scores can be compared in their order alone.",
            None => "The data is synthetic: it is lungaug's phantom. These scores say nothing about patients.",
        };
        study.insert("notes".into(), vec![cohort_note, scaling_note].into());
        Ok(study)
    }
}

/// For Kayal et al., disease is every label above 1, or else 1. For Bae et al., the classes are the usual labels above 0.
fn labels(paper: Paper, inspection: &Value) -> (&'static str, Vec<i64>) {
    let listed = inspection["labels"].as_array().into_iter().flatten();
    let shares: Vec<(i64, f64)> =
        listed.filter_map(|label| label["label"].as_i64().zip(label["share"].as_f64())).collect();
    let (lung, highest) = (shares.iter().filter(|(label, _)| *label > 0), shares.iter().map(|(label, _)| *label).max());
    let least = LEAST_CLASS_SHARE * lung.clone().map(|(_, share)| share).sum::<f64>();
    match paper {
        Paper::Bae if inspection["layout"] == "classes" => ("classes", Vec::new()),
        Paper::Bae => ("classes", lung.filter(|(_, share)| *share >= least).map(|(label, _)| *label).collect()),
        _ => ("disease", lung.map(|(label, _)| *label).filter(|&label| label > 1 || highest == Some(1)).collect()),
    }
}

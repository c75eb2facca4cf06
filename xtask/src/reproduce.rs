//! `cargo xtask reproduce`: runs the experiments of Kayal et al. and Bae et al., and those on other scanners.

mod study_file;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;
use study_file::{Inspection, Profile, StudyFile};
use xshell::{Shell, cmd};

use crate::cargo::binary;
use crate::python::Environment;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Experiment {
    /// Kayal et al., spectral augmentation: their Table 1 and their claims
    Kayal,
    /// Bae et al., Perlin-noise mixing: accuracy on ROIs and on whole lungs
    Bae,
    /// Both papers
    All,
    /// Whether spectral noise makes a model robust to other kernels, doses and slice thicknesses
    Scanners,
    /// The planner's augmentation against flips and affine warps, under a sharp kernel at a quarter of the dose
    Auto,
    /// How closely each step imitates the noise spectrum of a sharp kernel. Give pairs of scans, SOFT SHARP, after --
    Spectrum,
}

#[derive(clap::Args)]
pub struct Reproduce {
    /// The experiment to run
    experiment: Experiment,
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
    /// Every study on synthetic scans, for a few steps.
    pub fn smoke_test(shell: &Shell, output: &Path) -> Result<()> {
        let output = Some(output.to_owned());
        let options =
            Self { experiment: Experiment::All, data: None, profile: Profile::Smoke, output, arguments: Vec::new() };
        options.run_studies(shell, &[StudyFile::Kayal, StudyFile::Bae, StudyFile::Scanners, StudyFile::Auto])
    }

    pub fn run(self, shell: &Shell) -> Result<()> {
        match self.experiment {
            Experiment::Kayal => self.run_studies(shell, &[StudyFile::Kayal]),
            Experiment::Bae => self.run_studies(shell, &[StudyFile::Bae]),
            Experiment::All => self.run_studies(shell, &[StudyFile::Kayal, StudyFile::Bae]),
            Experiment::Scanners => self.run_studies(shell, &[StudyFile::Scanners]),
            Experiment::Auto => self.run_studies(shell, &[StudyFile::Auto]),
            Experiment::Spectrum => self.measure_spectra(shell),
        }
    }

    fn measure_spectra(&self, shell: &Shell) -> Result<()> {
        let environment = Environment::with_requirements(shell, crate::python::TEST_REQUIREMENTS)?;
        environment.install_wheel()?;
        let scans = self.arguments.iter().map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
        Ok(environment.python().arg("xtask/reproduce/spectrum.py").args(scans).run()?)
    }

    fn run_studies(&self, shell: &Shell, studies: &[StudyFile]) -> Result<()> {
        let lungaug = binary(shell)?;
        let folder = match &self.output {
            Some(output) => std::path::absolute(output)?,
            None => shell.current_dir().join("target/reproduce"),
        };
        let (dataset, data_note) = match &self.data {
            Some(data) => (std::path::absolute(data)?, None),
            None => {
                let note = "The data is synthetic: it is lungaug's phantom. These scores say nothing about patients.";
                (self.write_phantom(shell, &lungaug, &folder)?, Some(note))
            }
        };
        let inspection = cmd!(shell, "{lungaug} inspect {dataset} --json").quiet().read()?;
        let inspection: Inspection = serde_json::from_str(&inspection)?;

        let arguments = &self.arguments;
        for study in studies {
            let name = format!("{}-{}", study.name(), self.profile.name());
            let file = folder.join(format!("{name}.toml"));
            let output = folder.join(&name);
            shell.write_file(&file, study.adapted(self.profile, &inspection, data_note)?.to_string())?;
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
}

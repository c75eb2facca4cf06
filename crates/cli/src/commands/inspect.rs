use std::path::PathBuf;

use lungaug::core::{Shape, counted};
use lungaug::dataset::{DataSet, PatientSource};
use lungaug::{DataSetInspection, Inspection};

use crate::console::Console;
use crate::options::{ReadFlags, Replace};

const MOST_LISTED_SIZES: usize = 4;

/// Show an image's size, geometry and values, or a data set's contents and all its problems
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lungaug inspect ct.nii.gz\n  lungaug inspect scans --draft index.csv")]
pub struct Inspect {
    /// An image, a folder of DICOM files, or a data set
    path: PathBuf,
    /// Write a CSV of the scans under the folder, to complete by hand
    #[arg(long, value_name = "CSV")]
    draft: Option<PathBuf>,
    #[command(flatten)]
    replace: Replace,
    #[command(flatten)]
    read_options: ReadFlags,
}

impl Inspect {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        if let Some(csv) = self.draft {
            return console.written(&lungaug::draft(&self.path, &self.replace.at(csv))?);
        }
        if !DataSet::is_one(&self.path) {
            let image = lungaug::inspect(&self.path, &self.read_options.options())?;
            return console.result(&image, &image.warnings, || describe(&image));
        }
        let data =
            lungaug::inspect_dataset(&self.path, &self.read_options.options(), &|progress| console.follow(progress))?;
        console.result(&data, &data.warnings, || describe_dataset(&data))?;
        anyhow::ensure!(
            data.problems.is_empty(),
            "{}: it has {} to mend before training",
            self.path.display(),
            counted(data.problems.len(), "problems")
        );
        Ok(())
    }
}

fn describe_dataset(data: &DataSetInspection) -> String {
    let drawn = if data.drawn_split { ", split by a seeded draw" } else { "" };
    let size = |cases, patients| format!("{} of {}", counted(cases, "images"), counted(patients, "patients"));
    let named = if data.patient_source == PatientSource::Paths { ", as their paths show" } else { "" };
    let mut lines = vec![size(data.cases, data.patients) + named + drawn];
    lines.extend(
        data.splits.iter().map(|part| format!("  {:<6} {}", part.split.to_string(), size(part.cases, part.patients))),
    );
    let sizes: Vec<_> = data
        .sizes
        .iter()
        .take(MOST_LISTED_SIZES)
        .map(|(shape, count)| format!("{} ({count})", Shape(*shape)))
        .collect();
    let others = data
        .sizes
        .len()
        .checked_sub(MOST_LISTED_SIZES + 1)
        .map_or(String::new(), |more| format!(" and {} more", more + 1));
    lines.push(format!("sizes    {}{others}", sizes.join(", ")));
    let spacing = data
        .spacing_range_zyx_mm
        .map(|[least, most]| format!("from {} to {} mm (z, y, x)", numbers(least), numbers(most)));
    lines.push(format!("spacing  {}", spacing.unwrap_or("unknown".into())));
    lines.push(format!("values   {} in HU, {} stored", data.in_hu, data.in_stored_values));
    lines.push(format!("\nlabel  images  share of:{:>6}{:>8}{:>8}{:>8}", "all", "train", "val", "test"));
    for label in &data.labels {
        let shares: String = [label.share]
            .into_iter()
            .chain(label.share_by_split)
            .map(|share| format!("{:>7.2}%", 100.0 * share))
            .collect();
        lines.push(format!(
            "{:>5}  {:>6}{:>9}{shares}  {}",
            label.label,
            label.cases,
            "",
            label.name.as_deref().unwrap_or_default()
        ));
    }
    for [first, second] in &data.sided_labels.pairs {
        lines.push(format!("labels {first} and {second} are left and right, and flips swap them"));
    }
    for problem in &data.problems {
        lines.push(format!("\nproblem: {problem}"));
        lines.extend(problem.remedy.as_ref().map(crate::remedies::help));
    }
    lines.join("\n")
}

fn numbers(values: [impl Into<Option<f64>>; 3]) -> String {
    values
        .map(|value| value.into().map_or("-".into(), |value| ((value * 1e4).round() / 1e4 + 0.0).to_string()))
        .join(", ")
}

fn describe(image: &Inspection) -> String {
    let range = image
        .min
        .zip(image.max)
        .zip(image.mean)
        .map(|((min, max), mean)| format!("{min} to {max}, mean {mean:.1} ({})", image.units));
    let labels = image
        .labels
        .as_ref()
        .map(|labels| labels.iter().map(|(label, count)| format!("{label}: {count}")).collect::<Vec<_>>());
    let rows = [
        ("size", Some(format!("{} voxels of {}", Shape(image.shape_zyx), image.dtype.name()))),
        (
            "spacing",
            Some(image.spacing_zyx_mm.map_or("unknown".into(), |spacing| format!("{} mm (z, y, x)", numbers(spacing)))),
        ),
        ("origin", image.origin_lps_mm.map(|origin| format!("{} mm (LPS)", numbers(origin)))),
        (
            "direction",
            image
                .direction_lps
                .map(|axes| format!("x ({}), y ({}), z ({})", numbers(axes.x), numbers(axes.y), numbers(axes.z))),
        ),
        ("values", range),
        ("labels", labels.map(|labels| labels.join(", "))),
        (
            "segments",
            image.segments.iter().map(|segment| format!("{:?}", segment.name)).reduce(|all, next| all + ", " + &next),
        ),
    ];
    rows.into_iter().filter_map(|(name, value)| Some(format!("{name:<10} {}\n", value?))).collect()
}

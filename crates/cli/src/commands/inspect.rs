use std::path::PathBuf;

use lungaug::core::{Shape, counted};
use lungaug::dataset::{DataSet, PatientSource};
use lungaug::{DataSetInspection, Inspection, LabelFrequency, StructureSetInspection};

use crate::console::Console;
use crate::options::{ReadFlags, Replace};

const MAX_LISTED_SIZES: usize = 4;

/// Show an image's shape, spacing and intensities, or summarise a data set and list its problems
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lungaug inspect ct.nii.gz\n  lungaug inspect scans --draft index.csv")]
pub struct Inspect {
    /// An image, a folder of DICOM files, an RT structure set, or a data set
    path: PathBuf,
    /// Write a draft data set CSV that lists the scans under the folder, for you to check and complete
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
        if let Some(set) = lungaug::inspect_structure_set(&self.path)? {
            return console.result(&set, &[], || describe_structures(&set));
        }
        let read_options = self.read_options.options();
        if !DataSet::is_one(&self.path) {
            let image = lungaug::inspect(&self.path, &read_options)?;
            return console.result(&image, &image.warnings, || describe_image(&image));
        }
        let data = lungaug::inspect_dataset(&self.path, &read_options, &|progress| console.follow(progress))?;
        console.result(&data, &data.warnings, || describe_dataset(&data))?;
        let problems = counted(data.problems.len(), "problems");
        anyhow::ensure!(data.problems.is_empty(), "{}: it has {problems} to fix before training", self.path.display());
        Ok(())
    }
}

fn describe_dataset(data: &DataSetInspection) -> String {
    let mut lines = split_lines(data);
    lines.push(format!("sizes    {}", most_frequent_sizes(&data.sizes)));
    lines.push(match data.spacing_range_zyx_mm {
        Some([min, max]) => format!("spacing  from {} to {} mm (z, y, x)", numbers(min), numbers(max)),
        None => "spacing  unknown".into(),
    });
    lines.push(format!("values   {} in HU, {} in other units", data.in_hu, data.in_stored_values));
    lines.push(format!("\nlabel  images  voxels in:{:>5}{:>8}{:>8}{:>8}", "all", "train", "val", "test"));
    lines.extend(data.labels.iter().map(label_line));
    for [first, second] in &data.sided_labels.pairs {
        lines.push(format!("labels {first} and {second} are left and right, and flips swap them"));
    }
    for problem in &data.problems {
        lines.push(format!("\nproblem: {problem}"));
        lines.extend(problem.remedy.as_ref().map(crate::remedies::help));
    }
    lines.join("\n")
}

/// The numbers of images and patients, in all and in each split.
fn split_lines(data: &DataSetInspection) -> Vec<String> {
    let size = |cases, patients| format!("{} of {}", counted(cases, "images"), counted(patients, "patients"));
    let mut total = size(data.cases, data.patients);
    if data.patient_source == PatientSource::Paths {
        total += ", as their paths show";
    }
    if data.drawn_split {
        total += ", split at random with a fixed seed";
    }
    let mut lines = vec![total];
    for part in &data.splits {
        lines.push(format!("  {:<6} {}", part.split.to_string(), size(part.cases, part.patients)));
    }
    lines
}

fn most_frequent_sizes(sizes: &[([usize; 3], usize)]) -> String {
    let listed: Vec<String> =
        sizes.iter().take(MAX_LISTED_SIZES).map(|(shape, count)| format!("{} ({count})", Shape(*shape))).collect();
    let mut text = listed.join(", ");
    if sizes.len() > listed.len() {
        text += &format!(" and {} more", sizes.len() - listed.len());
    }
    text
}

fn label_line(label: &LabelFrequency) -> String {
    let fractions = [label.share].into_iter().chain(label.share_by_split);
    let percentages: String = fractions.map(|fraction| format!("{:>7.2}%", 100.0 * fraction)).collect();
    let name = label.name.as_deref().unwrap_or_default();
    format!("{:>5}  {:>6}{:>9}{percentages}  {name}", label.label, label.cases, "")
}

/// Three numbers with up to four decimals each, and a dash for one that is unknown.
fn numbers(values: [impl Into<Option<f64>>; 3]) -> String {
    // Adding zero changes -0 to 0.
    let rounded = |value: f64| ((value * 1e4).round() / 1e4 + 0.0).to_string();
    values.map(|value| value.into().map_or("-".into(), rounded)).join(", ")
}

fn describe_image(image: &Inspection) -> String {
    let mut rows = vec![("size", format!("{} voxels of {}", Shape(image.shape_zyx), image.dtype.name()))];
    let spacing = image.spacing_zyx_mm.map(|spacing| format!("{} mm (z, y, x)", numbers(spacing)));
    rows.push(("spacing", spacing.unwrap_or("unknown".into())));
    if let Some(origin) = image.origin_lps_mm {
        rows.push(("origin", format!("{} mm (LPS)", numbers(origin))));
    }
    if let Some(axes) = image.direction_lps {
        rows.push(("direction", format!("x ({}), y ({}), z ({})", numbers(axes.x), numbers(axes.y), numbers(axes.z))));
    }
    if let (Some(min), Some(max), Some(mean)) = (image.min, image.max, image.mean) {
        rows.push(("values", format!("{min} to {max}, mean {mean:.1} ({})", image.units)));
    }
    if let Some(labels) = &image.labels {
        let counts: Vec<String> = labels.iter().map(|(label, count)| format!("{label}: {count}")).collect();
        rows.push(("labels", counts.join(", ")));
    }
    if !image.segments.is_empty() {
        let names: Vec<String> = image.segments.iter().map(|segment| format!("{:?}", segment.name)).collect();
        rows.push(("segments", names.join(", ")));
    }
    let rows = rows.into_iter().map(|(name, value)| format!("{name:<10} {value}\n"));
    rows.chain(image.structure_sets.iter().map(|set| format!("\n{}", describe_structures(set)))).collect()
}

fn describe_structures(set: &StructureSetInspection) -> String {
    let title = format!("{} is an RT structure set\ncontours  structure\n", set.path.display());
    let rows = set.structures.iter().map(|structure| format!("{:>8}  {:?}\n", structure.contours, structure.name));
    [title].into_iter().chain(rows).collect()
}

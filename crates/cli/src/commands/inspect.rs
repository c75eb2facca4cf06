use std::path::PathBuf;

use lungaug::Inspection;
use lungaug::core::Shape;

use crate::console::Console;

/// Show an image's size, geometry and values
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lungaug inspect ct.nii.gz")]
pub struct Inspect {
    /// The image
    path: PathBuf,
}

impl Inspect {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let image = lungaug::inspect(&self.path)?;
        console.result(&image, &image.warnings, || describe(&image))
    }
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
    ];
    rows.into_iter().filter_map(|(name, value)| Some(format!("{name:<10} {}\n", value?))).collect()
}

//! Options that several commands share.

use std::path::PathBuf;
use std::str::FromStr;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use lungaug::core::params::{ParamType, Parameter, Value};
use lungaug::io::{MaskOrder, Orientation, ReadOptions, SegmentationFormat, Spacing, ToHu, Unlabelled};
use lungaug::models::{Device, DeviceRequest, ExecutorKind, Hardware, Precision, PredictOptions};
use lungaug::{Augmentation, Destination, Inputs};

use crate::console::Console;

/// Parses an enum that `choice!` declared.
pub fn choice<T: Parameter + Clone + Send + Sync + 'static>() -> impl TypedValueParser<Value = T> {
    let ParamType::Choice(words) = T::TYPE else { unreachable!("only choices have words") };
    PossibleValuesParser::new(words).try_map(|word| T::from_value(&Value::Word(word)).ok_or("not a choice"))
}

#[derive(Args)]
pub struct Replace {
    /// Replace files that are already there
    #[arg(long)]
    force: bool,
}

impl Replace {
    pub fn at(&self, path: PathBuf) -> Destination {
        Destination { path, replace: self.force }
    }
}

#[derive(Args)]
pub struct RoleFlags {
    /// The labels that are disease in the lung, such as 2,3
    #[arg(long, value_name = "LABELS", value_delimiter = ',')]
    disease: Vec<u8>,
    /// The labels of findings outside the lung, which never count as lung [default: those with a name such as effusion, pneumothorax or lymph node]
    #[arg(long, value_name = "LABELS", value_delimiter = ',')]
    extrapulmonary: Vec<u8>,
}

impl RoleFlags {
    pub fn state(self, read_options: &mut ReadOptions) {
        read_options.scheme.disease = self.disease;
        read_options.scheme.extrapulmonary = self.extrapulmonary;
    }
}

#[derive(Args)]
pub struct MaskFormat {
    /// Write the masks in the output folder with names and colours: as 3D Slicer segmentations, or as DICOM SEG, which carries the patient's tags [default: the image's format]
    #[arg(long, value_parser = choice::<SegmentationFormat>())]
    pub format: Option<SegmentationFormat>,
}

#[derive(Args)]
pub struct Machine {
    /// Compute device: auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    device: Device,
    /// Execution backend: tuned (optimised CPU kernels, or cuDNN) or plain (candle's operations) [default: the fastest that passes its self-check]
    #[arg(long, value_parser = choice::<ExecutorKind>())]
    executor: Option<ExecutorKind>,
    /// Floating-point precision [default: bf16 on a GPU, otherwise f32]
    #[arg(long, value_parser = choice::<Precision>())]
    precision: Option<Precision>,
}

impl Machine {
    pub fn request(&self) -> DeviceRequest {
        DeviceRequest { device: self.device, executor: self.executor, precision: self.precision }
    }

    pub fn open(&self, console: &Console) -> lungaug::Result<Hardware> {
        Ok(self.workers(console, Some(1), false)?.swap_remove(0))
    }

    /// Opens the devices of `count` parallel jobs, and prints their notices.
    pub fn workers(&self, console: &Console, count: Option<usize>, on_cpu: bool) -> lungaug::Result<Vec<Hardware>> {
        let workers = Hardware::spread(if on_cpu { Device::Cpu.into() } else { self.request() }, count)?;
        for notice in workers.iter().flat_map(|worker| &worker.notice) {
            console.diagnostic("warning", notice, notice.remedy.as_ref());
        }
        Ok(workers)
    }

    /// These options, for another process.
    pub fn arguments(&self) -> Vec<String> {
        let executor = self.executor.map(|executor| format!("--executor={}", executor.word()));
        let precision = self.precision.map(|precision| format!("--precision={}", precision.word()));
        [format!("--device={}", self.device)].into_iter().chain(executor).chain(precision).collect()
    }
}

#[derive(Args)]
#[command(next_help_heading = "Inference")]
pub struct PredictFlags {
    /// Patch size of sliding-window inference, in pixels within a slice [default: that of the model's 3D patches or ROIs, or else the whole slice]
    #[arg(long, value_name = "SIDE")]
    tile: Option<usize>,
    /// Overlap of neighbouring patches, as a fraction from 0 to 0.9 [default: 0.5, but 0.25 when a very large slice is split]
    #[arg(long, value_name = "FRACTION")]
    overlap: Option<f64>,
    /// Test-time augmentation: average over flips along the run's flip axes, each of which doubles the time [default: the `flips` setting of the run's recipe]
    #[arg(long)]
    flips: bool,
    /// Turn test-time augmentation off
    #[arg(long, conflicts_with = "flips")]
    no_flips: bool,
    /// Keep the small or distant components that the run's post-processing removes
    #[arg(long)]
    no_postprocessing: bool,
    /// For a model trained on windowed images: the HU window to apply to the input, such as -600,1500
    #[arg(long, value_name = "LEVEL,WIDTH", allow_hyphen_values = true, value_parser = window)]
    trained_window: Option<[f32; 2]>,
    /// For a model trained on HU plus an offset: the offset to add to the input, such as 1024
    #[arg(long, value_name = "N", allow_negative_numbers = true, conflicts_with = "trained_window")]
    trained_offset: Option<i32>,
}

impl PredictFlags {
    pub fn options(&self) -> PredictOptions {
        let trained_as = to_hu(self.trained_offset, self.trained_window);
        let flips = (self.flips || self.no_flips).then_some(self.flips);
        PredictOptions {
            tile: self.tile,
            overlap: self.overlap,
            flips,
            trained_as,
            skip_postprocessing: self.no_postprocessing,
            disagreement: false,
        }
    }
}

fn to_hu(offset: Option<i32>, window: Option<[f32; 2]>) -> Option<ToHu> {
    offset.map(|offset| ToHu::Offset(offset as f32)).or(window.map(ToHu::Window))
}

pub fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&number: &f64| number > 0.0 && number.is_finite()).ok_or("give a number above 0")
}

/// Parses `KEY=VALUE`.
pub fn pair<K: FromStr, V: FromStr>(text: &str) -> Result<(K, V), &'static str> {
    let parsed = text.split_once('=').and_then(|(key, value)| key.trim().parse().ok().zip(value.trim().parse().ok()));
    parsed.ok_or("write it as the help shows, with `=` between its two parts")
}

/// Parses `LEVEL,WIDTH`.
fn window(text: &str) -> Result<[f32; 2], &'static str> {
    let parsed = text
        .split_once(',')
        .and_then(|(level, width)| level.trim().parse::<f32>().ok().zip(positive(width.trim()).ok()));
    parsed
        .filter(|(level, _)| level.is_finite())
        .map(|(level, width)| [level, width as f32])
        .ok_or("give a level and a width, such as -600,1500")
}

#[derive(Args)]
#[command(next_help_heading = "Reading images")]
pub struct ImageFlags {
    /// The DICOM series to read, where a folder holds several: its number, UID or description
    #[arg(long, value_name = "N")]
    series: Option<String>,
    /// Intensity offset of the files: stored value = HU + N, such as 1024. Use 0 to state that they are in HU
    #[arg(long, value_name = "N", allow_negative_numbers = true, conflicts_with = "hu_window")]
    hu_offset: Option<i32>,
    /// The HU window that the files were saved in as grey levels, such as -600,1500; they are converted back to HU
    #[arg(long, value_name = "LEVEL,WIDTH", allow_hyphen_values = true, value_parser = window)]
    hu_window: Option<[f32; 2]>,
    /// Voxel spacing in millimetres, which supplies or overrides the file's; Y,X leaves the gap between slices as it is
    #[arg(long, value_name = "Z,Y,X")]
    spacing: Option<Spacing>,
    /// True orientation of the stored x, y and z axes, as nibabel's aff2axcodes gives it, such as LPS or RAS
    #[arg(long, value_name = "CODE")]
    orientation: Option<Orientation>,
    /// Slice order of a mask without geometry, relative to its DICOM series sorted by position (usually feet to head)
    #[arg(long, value_name = "ORDER", value_parser = choice::<MaskOrder>())]
    mask_order: Option<MaskOrder>,
    /// Write unevenly spaced slices as if each had the mean gap
    #[arg(long)]
    assume_even: bool,
}

impl ImageFlags {
    /// Overrides `read_options` with the flags that were given.
    pub fn adjust(&self, read_options: &mut ReadOptions) {
        read_options.series = self.series.clone();
        read_options.to_hu = to_hu(self.hu_offset, self.hu_window).or(read_options.to_hu);
        read_options.spacing = self.spacing.or(read_options.spacing);
        read_options.orientation = self.orientation.or(read_options.orientation);
        read_options.mask_order = self.mask_order.or(read_options.mask_order);
        read_options.assume_even |= self.assume_even;
    }
}

#[derive(Args)]
#[command(next_help_heading = "Reading masks")]
pub struct ReadFlags {
    /// Remap mask values to other labels, such as 255=1,3=2
    #[arg(long, value_name = "VALUE=LABEL", value_delimiter = ',', allow_hyphen_values = true, value_parser = pair::<i32, u8>)]
    map: Vec<(i32, u8)>,
    /// Class names, such as 1=normal,2=fibrosis. A segment with one of these names (.seg.nrrd, DICOM SEG) gets that label. Of an RT structure set, only these are read
    #[arg(long, value_name = "LABEL=NAME", value_delimiter = ',', value_parser = pair::<u8, String>)]
    names: Vec<(u8, String)>,
    /// Which named segment wins where two overlap, the highest priority first, such as fibrosis,normal
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    priority: Vec<String>,
    /// Whether the empty slices of a data set's masks are unannotated (ignore) or hold only background
    #[arg(long, value_parser = choice::<Unlabelled>())]
    unlabelled: Option<Unlabelled>,
    /// Use one label for each square grid cell with this side in pixels, in place of pixel labels (Kayal et al. use 20)
    #[arg(long, value_name = "SIDE")]
    cells: Option<u16>,
    #[command(flatten)]
    images: ImageFlags,
}

impl ReadFlags {
    /// Overrides `read_options` with the flags that were given.
    pub fn adjust(&self, read_options: &mut ReadOptions) {
        self.images.adjust(read_options);
        read_options.map.splice(..0, self.map.iter().copied());
        read_options.scheme.names.extend(self.names.iter().cloned());
        read_options.priority.splice(..0, self.priority.iter().cloned());
        read_options.unlabelled = self.unlabelled.or(read_options.unlabelled);
        read_options.cells = self.cells.map_or(read_options.cells, usize::from);
    }

    pub fn options(&self) -> ReadOptions {
        let mut read_options = ReadOptions::default();
        self.adjust(&mut read_options);
        read_options
    }
}

#[derive(Args)]
pub struct Copies {
    /// An image, a folder of DICOM files, or a data set
    pub input: PathBuf,
    /// The image's label map, which is transformed with it
    #[arg(long, value_name = "FILE")]
    mask: Option<PathBuf>,
    /// The second image of a mixing step, such as mixup or cutmix
    #[arg(long, value_name = "FILE")]
    partner: Option<PathBuf>,
    /// The partner's label map
    #[arg(long, value_name = "FILE", requires = "partner")]
    partner_mask: Option<PathBuf>,
    /// Number of augmented copies. The strength of the first dct, dwt, gamma or elastic step takes evenly spaced values over them, as in Kayal et al.
    #[arg(long, value_name = "R")]
    copies: Option<usize>,
    /// Random seed, which makes the result reproducible [default: a fresh one, which is printed]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

impl Copies {
    pub fn is_dataset(&self) -> lungaug::Result<bool> {
        let is_dataset = lungaug::dataset::DataSet::is_one(&self.input);
        if is_dataset && (self.mask.is_some() || self.partner.is_some()) {
            return Err(lungaug::Error::usage(
                "a data set brings its own masks and partners; drop --mask and --partner",
            ));
        }
        Ok(is_dataset)
    }

    pub fn resolve(self, pipeline: &str, read_options: ReadOptions) -> lungaug::Result<(Inputs, Augmentation)> {
        let Self { input, mask, partner, partner_mask, copies, seed } = self;
        Ok((
            Inputs { image: input, mask, partner, partner_mask, read_options },
            Augmentation { pipeline: pipeline.parse()?, copies, seed },
        ))
    }
}

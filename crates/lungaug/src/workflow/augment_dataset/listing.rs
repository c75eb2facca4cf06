//! What the files of an augmented data set are called, and the CSV that lists them.

use std::collections::{BTreeSet, HashSet};

use lungaug_dataset::{Case, DataSet, Layout, Split};
use lungaug_io::{Format, csv_text};

use super::description;
use crate::workflow::copy_writer::Stems;

pub const INDEX: &str = "index.csv";

/// Names the outputs for each case of a data set.
pub struct Listing<'a> {
    data: &'a DataSet,
    layout: Layout,
    /// Whether the targets are label maps, and not one class an image. A mix gives ROIs label maps.
    has_masks: bool,
    /// The output name and format of each case.
    cases: Vec<(String, Format)>,
    /// The number of digits that a copy's number is padded to.
    digits: usize,
}

/// An original or a copy.
pub struct Entry<'a> {
    /// The case that it is, or is a copy of.
    pub case: &'a Case,
    /// Its unique name, from which its file names are made.
    pub name: String,
    /// The name of the original.
    source: String,
    /// Whether it is a copy, made now or by an earlier augmentation.
    pub is_copy: bool,
    /// The patients whose pixels were mixed into it.
    pub mixed_with: BTreeSet<String>,
    pub stems: Stems,
    pub format: Format,
}

impl Entry<'_> {
    pub fn image_file(&self) -> String {
        self.file(&self.stems.image)
    }

    pub fn mask_file(&self) -> Option<String> {
        self.stems.mask.as_ref().map(|stem| self.file(stem))
    }

    fn file(&self, stem: &str) -> String {
        format!("{stem}.{}", self.format.ending())
    }
}

impl<'a> Listing<'a> {
    pub fn new(data: &'a DataSet, format: Option<Format>, mixes: bool, copies: usize) -> Self {
        let mut taken = HashSet::new();
        let name_and_format = |(number, case): (usize, &Case)| {
            let (stem, input_format) = Format::for_result_of(&case.image);
            let mut name = if data.layout == Layout::Nnunet { stem.trim_end_matches("_0000").to_owned() } else { stem };
            // An original's name must not be a copy's, as it could be in a data set that was augmented before.
            if case.roi.is_some() || ends_like_a_copy(&name) {
                name += &format!("_{number}");
            }
            while !taken.insert(name.to_lowercase()) {
                name += &format!("_{number}");
            }
            let cannot_hold_hu = input_format == Format::Png && data.read_options.to_hu.is_some();
            (name, format.unwrap_or(if cannot_hold_hu { Format::NiftiGz } else { input_format }))
        };
        Self {
            data,
            layout: if data.layout == Layout::Classes && mixes { Layout::Paired } else { data.layout },
            has_masks: mixes || data.cases.iter().any(|case| case.class().is_none()),
            cases: (1..).zip(&data.cases).map(name_and_format).collect(),
            digits: copies.to_string().len(),
        }
    }

    /// The entry of the case with this index, or of its copy with the index `copy`.
    pub fn entry(&self, index: usize, copy: Option<usize>) -> Entry<'a> {
        let case = &self.data.cases[index];
        let (source, format) = self.cases[index].clone();
        let digits = self.digits;
        let name = copy.map_or(source.clone(), |copy| format!("{source}_aug{:0digits$}", copy + 1));
        let suffix = if case.split == Split::Test { "Ts" } else { "Tr" };
        let image = match self.layout {
            Layout::Table | Layout::Paired => format!("images/{name}"),
            Layout::Classes => format!("{}/{name}", self.class_name(case).replace(['/', '\\', '.'], "_")),
            Layout::Nnunet => format!("images{suffix}/{name}_0000"),
            Layout::Decathlon => format!("images{suffix}/{name}"),
        };
        let mask = match self.layout {
            Layout::Nnunet | Layout::Decathlon => format!("labels{suffix}/{name}"),
            _ => format!("labels/{name}"),
        };
        let lungs = case.lungs.as_ref().map(|_| format!("lungs/{name}"));
        Entry {
            case,
            name,
            source,
            is_copy: copy.is_some() || case.copy.is_some(),
            mixed_with: case.copy.iter().flat_map(|copy| copy.mixed_with.clone()).collect(),
            stems: Stems { image, mask: self.has_masks.then_some(mask), lungs },
            format,
        }
    }

    fn class_name(&self, case: &Case) -> String {
        let name = |label: u8| self.data.scheme().names.get(&label).cloned().unwrap_or(label.to_string());
        case.class().map(name).unwrap_or_default()
    }

    /// The names and contents of the files that describe the new data set.
    pub fn files(&self, entries: &[Entry]) -> Vec<(&'static str, Vec<u8>)> {
        let mut files = vec![(INDEX, self.index(entries))];
        let pretty = |json: serde_json::Value| serde_json::to_vec_pretty(&json).expect("it is plain data");
        files.extend(
            description::dataset_json(self.data, self.layout, entries).map(|json| ("dataset.json", pretty(json))),
        );
        if self.layout == Layout::Nnunet {
            files.push(("splits_final.json", pretty(description::nnunet_splits(entries))));
        }
        files
    }

    fn index(&self, entries: &[Entry]) -> Vec<u8> {
        let target = if self.has_masks { "label" } else { "class" };
        let header = ["image", target, "lungs", "patient", "split", "source"].map(String::from).to_vec();
        let row = |entry: &Entry| {
            vec![
                entry.image_file(),
                entry.mask_file().unwrap_or_else(|| self.class_name(entry.case)),
                entry.stems.lungs.as_ref().map(|stem| entry.file(stem)).unwrap_or_default(),
                entry.case.patient.clone(),
                entry.case.split.to_string(),
                entry.source.clone(),
            ]
        };
        csv_text([header].into_iter().chain(entries.iter().map(row)))
    }
}

fn ends_like_a_copy(name: &str) -> bool {
    name.trim_end_matches(|c: char| c.is_ascii_digit()).ends_with("_aug")
}

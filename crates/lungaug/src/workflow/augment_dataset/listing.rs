//! What the files of an augmented data set are called, and the lists that describe them.

use std::collections::HashSet;

use lungaug_dataset::{Case, DataSet, Layout, Split, Target};
use lungaug_io::{Format, csv_text};
use serde_json::{Map, Value, json};

pub const INDEX: &str = "index.csv";

pub struct Listing<'a> {
    data: &'a DataSet,
    layout: Layout,
    /// Whether labels are masks. A mix turns whole ROIs into images with masks.
    has_masks: bool,
    /// Each case's own name and format.
    cases: Vec<(String, Format)>,
    digits: usize,
}

/// An original or a copy.
pub struct Entry<'a> {
    case: &'a Case,
    name: String,
    /// Of its image, its mask and its lung mask. Empty where there is none.
    pub stems: [String; 3],
    pub format: Format,
}

impl Entry<'_> {
    pub fn file(&self, array: usize) -> String {
        if self.stems[array].is_empty() {
            String::new()
        } else {
            format!("{}.{}", self.stems[array], self.format.ending())
        }
    }
}

impl<'a> Listing<'a> {
    pub fn new(data: &'a DataSet, format: Option<Format>, mixes: bool, copies: usize) -> Self {
        let mut taken = HashSet::new();
        let name = |(number, case): (usize, &Case)| {
            let (stem, own_format) = Format::for_result_of(&case.image);
            let mut stem = if data.layout == Layout::Nnunet { stem.trim_end_matches("_0000").to_owned() } else { stem };
            // A copy's name must not be an original's, as it could be in a data set that was augmented before.
            while case.roi.is_some() && !stem.ends_with(&format!("_{number}"))
                || ends_like_a_copy(&stem)
                || !taken.insert(stem.to_lowercase())
            {
                stem += &format!("_{number}");
            }
            let cannot_hold = own_format == Format::Png && data.read_options.to_hu.is_some();
            (stem, format.unwrap_or(if cannot_hold { Format::NiftiGz } else { own_format }))
        };
        let has_masks = mixes || data.cases.iter().any(|case| case.mask().is_some());
        let layout = if data.layout == Layout::Classes && mixes { Layout::Paired } else { data.layout };
        Self {
            data,
            layout,
            has_masks,
            cases: (1..).zip(&data.cases).map(name).collect(),
            digits: copies.to_string().len(),
        }
    }

    pub fn entry(&self, number: usize, copy: Option<usize>) -> Entry<'a> {
        let (case, (stem, format)) = (&self.data.cases[number], &self.cases[number]);
        let name = copy.map_or(stem.clone(), |copy| format!("{stem}_aug{:01$}", copy + 1, self.digits));
        let part = if case.split == Split::Test { "Ts" } else { "Tr" };
        let (image, mask) = match self.layout {
            Layout::Table | Layout::Paired => (format!("images/{name}"), format!("labels/{name}")),
            Layout::Classes => (format!("{}/{name}", self.class(case).replace(['/', '\\', '.'], "_")), String::new()),
            Layout::Nnunet => (format!("images{part}/{name}_0000"), format!("labels{part}/{name}")),
            Layout::Decathlon => (format!("images{part}/{name}"), format!("labels{part}/{name}")),
        };
        let lungs = if case.lungs.is_some() { format!("lungs/{name}") } else { String::new() };
        Entry { case, name, stems: [image, if self.has_masks { mask } else { String::new() }, lungs], format: *format }
    }

    fn class(&self, case: &Case) -> String {
        let Target::Class(label) = case.target else { return String::new() };
        self.data.read_options.scheme.names.get(&label).cloned().unwrap_or(label.to_string())
    }

    /// The lists' names and contents.
    pub fn files(&self, entries: &[Entry]) -> Vec<(&'static str, Vec<u8>)> {
        let header = ["image", if self.has_masks { "label" } else { "class" }, "lungs", "patient", "split", "source"]
            .map(String::from)
            .to_vec();
        let row = |entry: &Entry| {
            let (case, target) = (entry.case, if self.has_masks { entry.file(1) } else { self.class(entry.case) });
            let source = entry
                .name
                .rsplit_once("_aug")
                .filter(|_| ends_like_a_copy(&entry.name))
                .map_or(entry.name.as_str(), |parts| parts.0);
            let patient = if case.patient.is_empty() { source } else { &case.patient };
            vec![entry.file(0), target, entry.file(2), patient.to_owned(), case.split.to_string(), source.to_owned()]
        };
        let mut files = vec![(INDEX, csv_text([header].into_iter().chain(entries.iter().map(row))))];
        let names_in = |split: Split| {
            entries.iter().filter(|entry| entry.case.split == split).map(|entry| &entry.name).collect::<Vec<_>>()
        };
        let pretty = |json: Value| serde_json::to_vec_pretty(&json).expect("it is plain data");
        files.extend(self.description(entries).map(|json| ("dataset.json", pretty(json))));
        if self.layout == Layout::Nnunet {
            // nnU-Net's own folds would put copies of one scan on both sides.
            files.push((
                "splits_final.json",
                pretty(json!([{"train": names_in(Split::Train), "val": names_in(Split::Val)}])),
            ));
        }
        files
    }

    fn description(&self, entries: &[Entry]) -> Option<Value> {
        let mut names = self.data.read_options.scheme.names.clone();
        names.extend(self.data.never_counted().into_iter().map(|label| (label, "ignore".to_owned())));
        let by_name: Map<_, _> = names.iter().map(|(label, name)| (name.clone(), json!(label))).collect();
        let training: Vec<_> = entries.iter().filter(|entry| entry.case.split != Split::Test).collect();
        match self.layout {
            Layout::Nnunet | Layout::Decathlon => {
                // What else the source says of itself, such as its licence and its regions, still holds.
                let source = lungaug_io::read_text(&self.data.path.join("dataset.json"))
                    .ok()
                    .and_then(|text| serde_json::from_str(&text).ok());
                let mut json: Value =
                    source.filter(Value::is_object).unwrap_or(json!({"channel_names": {"0": "CT"}, "labels": by_name}));
                json["numTraining"] = training.len().into();
                if self.layout == Layout::Nnunet {
                    json["file_ending"] = format!(".{}", entries.first()?.format.ending()).into();
                } else {
                    let pair = |entry: &&Entry| json!({"image": format!("./{}", entry.file(0)), "label": format!("./{}", entry.file(1))});
                    let test: Vec<_> = entries
                        .iter()
                        .filter(|entry| entry.case.split == Split::Test)
                        .map(|entry| format!("./{}", entry.file(0)))
                        .collect();
                    (json["training"], json["numTest"], json["test"]) =
                        (training.iter().map(pair).collect(), test.len().into(), test.into());
                }
                Some(json)
            }
            _ => (!names.is_empty()).then(|| json!({"labels": by_name})),
        }
    }
}

fn ends_like_a_copy(stem: &str) -> bool {
    stem.trim_end_matches(|c: char| c.is_ascii_digit()).ends_with("_aug")
}

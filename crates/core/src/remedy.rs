//! How errors and warnings point to an option without naming it.
//!
//! A library message gives the cause and, in plain words, what to do. Where an option does that, the message also
//! carries a [`Remedy`], which the command line and Python each turn into their own flag or keyword.

use std::fmt;

use serde::{Serialize, Serializer};

/// The option that resolves an error or a warning.
#[derive(Clone, Debug, PartialEq)]
pub enum Remedy {
    /// Allow existing outputs to be replaced.
    Overwrite,
    /// Resume an unfinished training.
    Resume,
    /// Resume an unfinished training, or replace it.
    ResumeOrOverwrite,
    /// Start a new training from a run's weights.
    FineTune,
    /// State how stored values become HU.
    StateUnits,
    /// State how stored values become HU, or supply a lung mask.
    StateUnitsOrSupplyLungs,
    /// State how a model's training images were made from HU.
    StateTrainedUnits,
    /// State the voxel spacing.
    StateSpacing,
    /// State how the array lies in the patient.
    StateOrientation,
    /// State the slice order of a mask that has no geometry.
    StateMaskOrder,
    /// Choose one of several DICOM series.
    ChooseSeries,
    /// Treat unevenly spaced slices as evenly spaced.
    AssumeEvenSpacing,
    /// Supply a lung mask.
    SupplyLungs,
    /// Give a mask's value another label.
    MapValue {
        /// The value in the file.
        value: i64,
        /// An example of the label to give it.
        label: u8,
    },
    /// Renumber only the second of two sets of label maps.
    MapOtherMaps,
    /// Rank overlapping segments. It holds an example, the winner first.
    RankSegments([String; 2]),
    /// State what the empty slices of a mask mean.
    StateUnlabelled,
    /// State which labels are disease. It may hold an example.
    StateDisease(Option<u8>),
    /// Name a label, which makes it a class.
    NameLabel(u8),
    /// Choose the labels to learn.
    ChooseClasses,
    /// Add this to every value before writing.
    AddToValues(f32),
    /// Write a format that keeps every value.
    UseLosslessFormat,
    /// Draft a CSV for a folder of scans.
    DraftIndex,
    /// Supply the second image of a mix.
    SupplyPartner,
    /// Supply the labels of that image.
    SupplyPartnerMask,
    /// Limit a training in steps, not in seconds.
    LimitSteps,
    /// Raise the memory budget.
    RaiseMemory,
    /// Run on the CPU.
    UseCpu,
    /// Check the executors on this machine, or run on the CPU.
    RunDoctor,
}

/// An error that an option may resolve.
pub trait HasRemedy: fmt::Display {
    /// That option, if there is one.
    fn remedy(&self) -> Option<Remedy>;

    /// The error's text together with its remedy.
    fn to_message(&self) -> Message {
        Message { text: self.to_string(), remedy: self.remedy() }
    }
}

/// The text of an error, with the option that resolves it. It prints and serialises as the text alone.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    /// The cause, then what to do.
    pub text: String,
    /// The option that does it.
    pub remedy: Option<Remedy>,
}

impl Message {
    /// A message that an option resolves.
    pub fn with_remedy(text: impl Into<String>, remedy: Remedy) -> Self {
        Self { text: text.into(), remedy: Some(remedy) }
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self { text, remedy: None }
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl HasRemedy for Message {
    fn remedy(&self) -> Option<Remedy> {
        self.remedy.clone()
    }
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.text.serialize(serializer)
    }
}

/// Something doubtful about a file or a result.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Warning {
    /// A stable name for programs to match.
    pub code: &'static str,
    /// The same for people.
    pub message: String,
    /// The option that resolves it.
    #[serde(skip)]
    pub remedy: Option<Remedy>,
}

impl Warning {
    /// A warning with this code.
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), remedy: None }
    }

    /// The same warning, with the option that resolves it.
    pub fn with_remedy(self, remedy: Remedy) -> Self {
        Self { remedy: Some(remedy), ..self }
    }

    /// The same warning, led by the name of the file or scan that it concerns.
    pub fn about(self, subject: impl fmt::Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }
}

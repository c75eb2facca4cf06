//! How errors and warnings point to an option without naming it.
//!
//! A library message gives the cause and, in plain words, what to do. Where an option does that, the message also
//! carries a [`Remedy`], which the command line and Python each turn into their own flag or keyword.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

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
    /// Supply the image that a mask lies on.
    SupplyImage,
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
    /// State whether this label is a finding outside the lung or in it.
    StateRole(u8),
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
    /// Let the runs of a study differ in device, executor or precision.
    AllowMixedHardware,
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
///
/// Folders are often named after patients, so [`message`](Self::message), which reports and JSON hold, names a file
/// without the folders above it. `Display` adds them, for a terminal.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Warning {
    /// A stable name for programs to match.
    pub code: &'static str,
    /// The cause and what to do, led by the name of the file that it concerns, if there is one.
    pub message: String,
    /// The option that resolves it.
    #[serde(skip)]
    pub remedy: Option<Remedy>,
    /// The folder above the file whose name leads the message.
    #[serde(skip)]
    pub folder: Option<PathBuf>,
}

impl Warning {
    /// A warning with this code.
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), remedy: None, folder: None }
    }

    /// The same warning, with the option that resolves it.
    pub fn with_remedy(self, remedy: Remedy) -> Self {
        Self { remedy: Some(remedy), ..self }
    }

    /// The same warning, led by the name of the file or scan that it concerns. `subject` may be a whole path.
    pub fn about(self, subject: impl fmt::Display) -> Self {
        let path = PathBuf::from(subject.to_string());
        let name = path.components().next_back().map(|name| name.as_os_str()).unwrap_or_default();
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        Self { message: format!("{}: {}", name.display(), self.message), folder: folder.map(Path::to_owned), ..self }
    }

    /// The same warning, naming its file by the path within `root`, such as a data set's folder, if the file is there.
    pub fn within(self, root: &Path) -> Self {
        let subfolder = self.folder.as_deref().and_then(|folder| folder.strip_prefix(root).ok());
        let is_below = |subfolder: &&Path| {
            subfolder.file_name().is_some() && subfolder.components().all(|part| matches!(part, Component::Normal(_)))
        };
        let Some(subfolder) = subfolder.filter(is_below) else { return self };
        let message = format!("{}{}", subfolder.join("").display(), self.message);
        Self { message, folder: Some(root.to_owned()), ..self }
    }
}

impl<'de> Deserialize<'de> for Warning {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Stored {
            code: String,
            message: String,
        }
        let Stored { code, message } = Stored::deserialize(deserializer)?;
        // A code is a few bytes, and is read back only when work is resumed.
        Ok(Self::new(code.leak(), message))
    }
}

impl fmt::Display for Warning {
    /// The message, with its file's path as it was given.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(folder) = &self.folder {
            write!(f, "{}", folder.join("").display())?;
        }
        f.write_str(&self.message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_terminal_sees_the_folders_above_a_warning_s_file() {
        let warning = Warning::new("tilt", "it is tilted").about("/data/Doe_Jane/set/a/ct.nii");
        assert_eq!(serde_json::to_string(&warning).unwrap(), r#"{"code":"tilt","message":"ct.nii: it is tilted"}"#);
        for (root, message) in [("/data/Doe_Jane/set", "a/ct.nii: it is tilted"), ("", "ct.nii: it is tilted")] {
            let listed = warning.clone().within(Path::new(root));
            assert_eq!(listed.message, message);
            assert_eq!(listed.to_string(), "/data/Doe_Jane/set/a/ct.nii: it is tilted");
        }
        let beside = Warning::new("tilt", "it is tilted").about("set/../Doe_Jane/ct.nii").within(Path::new("set"));
        assert_eq!(beside.message, "ct.nii: it is tilted");
    }
}

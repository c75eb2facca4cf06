//! The keyword that resolves each kind of error and warning.

use std::fmt::Display;

use lungaug::core::{Remedy, Warning};

/// A message, followed by its remedy where Python has a keyword for that.
pub fn with_help(text: impl Display, remedy: Option<&Remedy>) -> String {
    match remedy.and_then(advice) {
        Some(advice) => format!("{text}\nhelp: {advice}"),
        None => text.to_string(),
    }
}

/// The text of each warning, for `warnings.warn`.
pub fn warning_texts(warnings: &[Warning]) -> Vec<String> {
    warnings.iter().map(|warning| with_help(warning, warning.remedy.as_ref())).collect()
}

/// Like [`with_help`], for `train`, `evaluate` and `compare`, which read their files themselves.
pub fn with_data_set_help(text: impl Display, remedy: Option<&Remedy>) -> String {
    const UNITS: &str = "pass hu_offset=N or hu_window=(LEVEL, WIDTH)";
    let advice = match remedy {
        Some(Remedy::Resume) => "finish it with lungaug.train(..., resume=True)",
        Some(Remedy::ResumeOrOverwrite) => "pass resume=True to resume it, or replace=True to start again",
        Some(Remedy::FineTune) => "pass init=RUN",
        Some(Remedy::StateUnits) => UNITS,
        Some(Remedy::StateUnitsOrSupplyLungs) => &format!("{UNITS}, or add a `lungs` column"),
        Some(Remedy::StateOrientation) => "pass orientation=, such as orientation=\"LPS\"",
        Some(Remedy::StateMaskOrder) => "pass mask_order=\"same\" or mask_order=\"reversed\"",
        Some(Remedy::ChooseSeries) => "add a `series` column",
        Some(Remedy::AssumeEvenSpacing) => "pass assume_even=True",
        Some(Remedy::SupplyLungs) => "add a `lungs` column",
        Some(Remedy::MapValue { value, label }) => &format!("pass map={{{value}: {label}}}"),
        Some(Remedy::RankSegments([winner, loser])) => &format!("pass priority=[{winner:?}, {loser:?}]"),
        Some(Remedy::ChooseClasses) => "pass classes=[LABEL, ...]",
        Some(Remedy::DraftIndex) => "run `lungaug inspect FOLDER --draft index.csv`",
        Some(Remedy::LimitSteps) => "pass steps=N",
        Some(Remedy::AllowMixedHardware) => {
            "pass the same device, executor and precision, or allow_mixed_hardware=True"
        }
        Some(Remedy::RaiseMemory) => "pass memory=GB",
        _ => return with_help(text, remedy),
    };
    format!("{text}\nhelp: {advice}")
}

fn advice(remedy: &Remedy) -> Option<String> {
    const UNITS: &str = "use lungaug.read(path, hu_offset=N) or lungaug.read(path, hu_window=(LEVEL, WIDTH))";
    let advice = match remedy {
        Remedy::Overwrite => "pass replace=True",
        Remedy::StateUnits => &format!("{UNITS}, or pass normalisation=(MEAN, STD) to a pipeline"),
        Remedy::StateUnitsOrSupplyLungs => &format!("{UNITS}, or pass lungs= to predict or quantify"),
        Remedy::StateTrainedUnits => "pass trained_window=(LEVEL, WIDTH) or trained_offset=N",
        Remedy::StateSpacing => "pass spacing=, in millimetres along each axis",
        Remedy::StateOrientation => "use lungaug.read with orientation=, such as orientation=\"LPS\"",
        Remedy::StateMaskOrder => "use lungaug.read with mask_order=\"same\" or mask_order=\"reversed\"",
        Remedy::ChooseSeries => "use lungaug.read(path, series=N)",
        Remedy::SupplyImage => "pass like=IMAGE",
        Remedy::SupplyLungs => "pass lungs= to predict or quantify",
        Remedy::RankSegments([winner, loser]) => &format!("use lungaug.read with priority=[{winner:?}, {loser:?}]"),
        Remedy::StateUnlabelled => {
            "pass unlabelled=\"ignore\" if nobody drew them, or unlabelled=\"background\" if they hold nothing"
        }
        Remedy::StateDisease(Some(label)) => &format!("pass disease=, such as disease=[{label}]"),
        Remedy::StateDisease(None) => "pass disease=[LABEL, ...]",
        Remedy::StateRole(label) => {
            &format!("pass extrapulmonary=[{label}] if it lies outside the lung, or disease=[{label}] if it is lung")
        }
        Remedy::NameLabel(label) => &format!("pass names={{{label}: \"NAME\"}}"),
        Remedy::SupplyPartner => "pass partner={\"image\": ...}",
        Remedy::SupplyPartnerMask => "pass partner={\"image\": ..., \"mask\": ...}",
        Remedy::UseCpu | Remedy::RunDoctor => "pass device=\"cpu\"",
        // These are options that only functions of a data set have, or a line of NumPy. The message says what to do.
        Remedy::Resume
        | Remedy::ResumeOrOverwrite
        | Remedy::FineTune
        | Remedy::AssumeEvenSpacing
        | Remedy::MapValue { .. }
        | Remedy::MapOtherMaps
        | Remedy::ChooseClasses
        | Remedy::AddToValues(_)
        | Remedy::UseLosslessFormat
        | Remedy::DraftIndex
        | Remedy::LimitSteps
        | Remedy::AllowMixedHardware
        | Remedy::RaiseMemory => return None,
    };
    Some(advice.to_owned())
}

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
        // These are options of commands that Python lacks, or a line of NumPy. The message says what to do.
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

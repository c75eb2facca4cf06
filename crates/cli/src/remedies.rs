//! The flag or command that resolves each kind of error and warning.

use lungaug::core::Remedy;

/// The line to print under a message.
pub fn help(remedy: &Remedy) -> String {
    let advice = match remedy {
        Remedy::Overwrite => "pass --force to replace it",
        Remedy::Resume => "finish it with `lungaug train --resume`",
        Remedy::ResumeOrOverwrite => "pass --resume to resume it, or --force to start again",
        Remedy::FineTune => "use --init RUN",
        Remedy::StateUnits => "use --hu-offset N or --hu-window LEVEL,WIDTH",
        Remedy::StateUnitsOrSupplyLungs => "use --hu-offset N or --hu-window LEVEL,WIDTH, or --lungs FILE",
        Remedy::StateTrainedUnits => "use --trained-window LEVEL,WIDTH or --trained-offset N",
        Remedy::StateSpacing => "use --spacing Z,Y,X, in millimetres",
        Remedy::StateOrientation => "use --orientation, such as --orientation LPS",
        Remedy::StateMaskOrder => "use --mask-order same, or --mask-order reversed",
        Remedy::ChooseSeries => "use --series N, or a `series` column",
        Remedy::AssumeEvenSpacing => "pass --assume-even",
        Remedy::SupplyImage => "use --like IMAGE to convert it, or --images to evaluate it",
        Remedy::SupplyLungs => "use --lungs FILE, or a `lungs` column",
        Remedy::MapValue { value, label } => &format!("use --map {value}={label}"),
        Remedy::MapOtherMaps => "use --map-other VALUE=LABEL",
        Remedy::RankSegments([winner, loser]) => &format!("use --priority \"{winner},{loser}\""),
        Remedy::StateUnlabelled => {
            "use --unlabelled ignore if nobody drew them, or --unlabelled background if they hold nothing"
        }
        Remedy::StateDisease(Some(label)) => &format!("use --disease, such as --disease {label}"),
        Remedy::StateDisease(None) => "use --disease LABELS",
        Remedy::StateRole(label) => {
            &format!("use --extrapulmonary {label} if it lies outside the lung, or --disease {label} if it is lung")
        }
        Remedy::NameLabel(label) => &format!("use --names {label}=NAME"),
        Remedy::ChooseClasses => "use --classes LABELS",
        Remedy::AddToValues(offset) => &format!("use --add {offset}"),
        Remedy::UseLosslessFormat => "use --format npy",
        Remedy::DraftIndex => "run `lungaug inspect FOLDER --draft index.csv`",
        Remedy::SupplyPartner => "use --partner FILE",
        Remedy::SupplyPartnerMask => "use --partner-mask FILE",
        Remedy::LimitSteps => "use --steps N",
        Remedy::AllowMixedHardware => {
            "use the same --device, --executor and --precision, or pass --allow-mixed-hardware"
        }
        Remedy::RaiseMemory => "use --memory GB",
        Remedy::UseCpu => "use --device cpu",
        Remedy::RunDoctor => "run `lungaug doctor`, or use --device cpu",
    };
    format!("help: {advice}")
}

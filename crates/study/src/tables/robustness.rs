//! The tables of scores under perturbations, and of the agreement within pairs of reconstructions.

use super::{DIFFERENCE_HEADER, difference_cells, three_decimals, with_interval};
use crate::{AgreementResult, Perturbation, Selection, StudyResults, TextTable};

impl StudyResults {
    /// Each arm under each perturbation, if the study has any.
    pub fn perturbation_table(&self) -> Option<TextTable> {
        let shows_validation = self.select == Selection::Worst;
        let mut header = vec!["perturbation", "arm"];
        header.extend(shows_validation.then_some("validation"));
        header.extend(["test", "change", "volume, % of reference"].into_iter().chain(DIFFERENCE_HEADER));

        let mut rows = Vec::new();
        for entry in &self.under {
            let name = entry.perturbation.as_ref().map_or("none".into(), Perturbation::name);
            for (index, row) in entry.rows.iter().enumerate() {
                let mut cells = vec![name.clone(), row.result.arm.clone()];
                cells.extend(shows_validation.then(|| three_decimals(row.result.validation)));
                cells.push(with_interval(row.result.test, |score| format!("{score:.3}")));
                cells.push(row.change.map_or(String::new(), |change| format!("{:+.3}", change.mean)));
                cells.push(row.volume_percent.map_or(String::new(), |percent| format!("{:.1}", percent.mean)));
                cells.extend(difference_cells(row.result.versus_baseline, if index == 0 { "baseline" } else { "" }));
                rows.push(cells);
            }
        }
        let metric = self.comparisons[0].subject();
        (!rows.is_empty()).then(|| TextTable {
            title: format!("Test {metric} under perturbations, at the largest training set size"),
            header: header.into_iter().map(String::from).collect(),
            rows,
        })
    }

    /// How far each arm's predictions agree within pairs of reconstructions, if the study has any.
    pub fn agreement_table(&self) -> Option<TextTable> {
        let row = |result: &AgreementResult| {
            let mut cells = vec![
                result.class.clone(),
                result.arm.clone(),
                with_interval(result.absolute_volume_difference_percent, |percent| format!("{percent:.1}")),
                with_interval(result.dice, |dice| format!("{dice:.3}")),
            ];
            let is_baseline = result.arm == self.arms[0].name;
            cells.extend(difference_cells(result.versus_baseline, if is_baseline { "baseline" } else { "" }));
            cells
        };
        let header = ["class", "arm", "volumes differ by, %", "Dice"].into_iter().chain(DIFFERENCE_HEADER);
        (!self.agreement.is_empty()).then(|| TextTable {
            title: "Agreement between two reconstructions of one scan, at the largest training set size".into(),
            header: header.map(String::from).collect(),
            rows: self.agreement.iter().map(row).collect(),
        })
    }
}

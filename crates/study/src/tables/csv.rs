//! `results.csv`: one row for each metric, class, size and arm, and one for each perturbation and arm.

use lungaug_io::csv_text;
use lungaug_metrics::Estimate;

use crate::{Arm, ArmResult, Comparison, StudyResults};

const HEADER: &str = "score,class,unit,size,arm,augmentation,pairs,validation,test,test_low,test_high,\
                      difference,difference_low,difference_high,t,p,holm_p,verdict";

impl StudyResults {
    /// Every comparison as one CSV file, with numbers at full precision.
    pub fn csv(&self) -> Vec<u8> {
        let mut records: Vec<Vec<String>> = vec![HEADER.split(',').map(String::from).collect()];
        for comparison in &self.comparisons {
            for (row, arm) in comparison.rows.iter().zip(self.arms.iter().cycle()) {
                records.push(record(comparison, row, arm));
            }
        }
        if !self.under.is_empty() {
            self.add_perturbations(&mut records);
        }
        csv_text(records)
    }

    /// Adds the column `under`, and the rows in which it is not empty.
    fn add_perturbations(&self, records: &mut Vec<Vec<String>>) {
        for (index, fields) in records.iter_mut().enumerate() {
            fields.push(if index == 0 { "under".into() } else { String::new() });
        }
        for entry in &self.under {
            let Some(perturbation) = &entry.perturbation else { continue };
            for (row, arm) in entry.rows.iter().zip(&self.arms) {
                records.push([record(&self.comparisons[0], &row.result, arm), vec![perturbation.name()]].concat());
            }
        }
    }
}

fn record(comparison: &Comparison, row: &ArmResult, arm: &Arm) -> Vec<String> {
    let mut fields = vec![
        comparison.score.word().into(),
        comparison.class.clone().unwrap_or_default(),
        comparison.unit.word().into(),
        row.size.to_string(),
        arm.name.clone(),
        arm.augmentation.clone(),
        row.values.len().to_string(),
        number(row.validation),
    ];
    let difference = row.versus_baseline;
    let paired_test = difference.map(|difference| difference.test);
    fields.extend(mean_and_interval(row.test));
    fields.extend(mean_and_interval(paired_test.map(|test| test.difference)));
    fields.push(number(paired_test.and_then(|test| test.t)));
    fields.push(number(paired_test.and_then(|test| test.p)));
    fields.push(number(difference.and_then(|difference| difference.holm_p)));
    fields.push(difference.map_or("", |difference| difference.verdict.words()).into());
    fields
}

fn mean_and_interval(estimate: Option<Estimate>) -> [String; 3] {
    let mean = estimate.map(|estimate| estimate.mean);
    let interval = estimate.and_then(|estimate| estimate.interval);
    [mean, interval.map(|[low, _]| low), interval.map(|[_, high]| high)].map(number)
}

fn number(value: Option<f64>) -> String {
    value.map_or(String::new(), |value| value.to_string())
}

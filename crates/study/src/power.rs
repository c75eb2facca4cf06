//! What a study's design can detect, judged from the seeds that are finished.

use lungaug_core::counted;
use lungaug_metrics::{POWER, PairedDesign, standard_deviation};
use serde::Serialize;

use crate::results::SIGNIFICANCE_LEVEL;
use crate::results::analysis::Analysis;
use crate::tables::three_decimals;
use crate::{Metric, PairingUnit, RunGrid, RunScores, Study, TextTable};

/// The power of a study's comparisons with its baseline, in the primary metric.
#[derive(Clone, Debug, Serialize)]
pub struct Power {
    /// The number of finished seeds that it is estimated from.
    pub pilot_seeds: usize,
    /// The metric.
    pub score: Metric,
    /// The unit of the paired tests.
    pub unit: PairingUnit,
    /// The number of tests that Holm's correction covers.
    pub tests: usize,
    /// The difference that the study should detect, if one was asked about.
    pub wanted_difference: Option<f64>,
    /// The figures at each training set size.
    pub sizes: Vec<PowerAtSize>,
}

/// The power at one training set size.
#[derive(Clone, Debug, Serialize)]
pub struct PowerAtSize {
    /// The training set size.
    pub size: usize,
    /// The number of seeds, patients or cases in each test of the finished study.
    pub pairs: usize,
    /// The standard deviation of the paired differences from the baseline, pooled over the arms.
    pub deviation: f64,
    /// The expected half-width of a difference's 95% interval.
    pub margin: Option<f64>,
    /// The smallest difference that is found with a probability of 80%.
    pub detectable_difference: Option<f64>,
    /// The number of pairs that the wanted difference needs.
    pub pairs_needed: Option<usize>,
}

impl Power {
    /// `finished` are the scores of the first runs of `grid`. Their whole seeds are the pilot, and it is `None` if those
    /// give fewer than two pairs.
    pub fn new(study: &Study, grid: &RunGrid, finished: &[RunScores], wanted_difference: Option<f64>) -> Option<Self> {
        let runs_per_seed = grid.runs.len() / study.seeds as usize;
        let pilot_seeds = Some(finished.len() / runs_per_seed).filter(|&seeds| seeds > 0)?;
        let analysis = Analysis::new(study, grid, &finished[..pilot_seeds * runs_per_seed]);
        let outcome = analysis.outcome(analysis.primary, None);
        let tests = (study.arms.len() - 1) * grid.sizes.len();

        let at_size = |&size: &usize| {
            let baseline = analysis.test_scores(0, size, outcome);
            let variance = |arm: usize| {
                let scores = analysis.test_scores(arm, size, outcome);
                let differences = scores.iter().filter_map(|(unit, score)| Some(score - baseline.get(unit)?));
                Some(standard_deviation(&Vec::from_iter(differences))?.powi(2))
            };
            let total_variance: f64 = (1..study.arms.len()).map(variance).sum::<Option<f64>>()?;
            let deviation = (total_variance / (study.arms.len() - 1) as f64).sqrt();
            // Holm's correction is at its strictest where one arm alone differs.
            let design = PairedDesign { deviation, significance_level: SIGNIFICANCE_LEVEL / tests as f64 };
            let pairs = if outcome.unit == PairingUnit::Seeds { study.seeds as usize } else { baseline.len() };
            Some(PowerAtSize {
                size,
                pairs,
                deviation,
                margin: design.margin(pairs),
                detectable_difference: design.detectable_difference(pairs),
                pairs_needed: wanted_difference.and_then(|difference| design.pairs_needed(difference)),
            })
        };
        let sizes = grid.sizes.iter().map(at_size).collect::<Option<_>>()?;
        Some(Self { pilot_seeds, score: outcome.metric, unit: outcome.unit, tests, wanted_difference, sizes })
    }

    /// A row for each training set size.
    pub fn table(&self) -> TextTable {
        let unit = self.unit.word();
        let columns = ["training size", unit, "standard deviation", "95% interval", "detectable difference"];
        let mut header = Vec::from(columns.map(String::from));
        header.extend(self.wanted_difference.map(|difference| format!("{unit} needed for {difference}")));
        let row = |power: &PowerAtSize| {
            let mut cells = vec![
                power.size.to_string(),
                power.pairs.to_string(),
                three_decimals(Some(power.deviation)),
                format!("\u{b1}{}", three_decimals(power.margin)),
                three_decimals(power.detectable_difference),
            ];
            let needed = power.pairs_needed.map_or("too many".into(), |pairs| pairs.to_string());
            cells.extend(self.wanted_difference.map(|_| needed));
            cells
        };
        let title = format!(
            "Differences from the baseline in {}, at {:.0}% power with Holm's correction for {}, from a pilot of {}",
            self.score.name(),
            100.0 * POWER,
            counted(self.tests, "tests"),
            counted(self.pilot_seeds, "seeds")
        );
        TextTable { title, header, rows: self.sizes.iter().map(row).collect() }
    }
}

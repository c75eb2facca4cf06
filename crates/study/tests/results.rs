//! A study's verdicts and findings follow from the scores of its runs.

use lungaug_study::{
    Arm, ClaimStatus, Contrast, Metric, RunGrid, RunScores, SplitScores, Study, StudyResults, Verdict,
};

/// The results of arms whose F1, with each of three seeds, is given.
fn results(arms: &[(&str, [f64; 3])]) -> StudyResults {
    results_with(arms, Vec::new())
}

fn results_with(arms: &[(&str, [f64; 3])], contrasts: Vec<Contrast>) -> StudyResults {
    let study = Study {
        dataset: "index.csv".into(),
        arms: arms.iter().map(|(pipeline, _)| Arm::new(*pipeline)).collect(),
        seeds: 3,
        contrasts,
        ..Study::default()
    };
    let study = study.completed().unwrap();
    let grid = RunGrid::new(&study, 10, "patients").unwrap();
    let mut scores = Vec::new();
    for run in &grid.runs {
        let (_, f1_by_seed) = arms[run.arm];
        let split =
            SplitScores { overall: [(Metric::F1, f1_by_seed[run.seed as usize])].into(), ..SplitScores::default() };
        scores.push(RunScores::new(1, Metric::F1, split.clone(), split));
    }
    StudyResults::new(&study, &grid, &scores).unwrap()
}

#[test]
fn the_findings_name_each_arm_under_its_verdict() {
    let results = results(&[
        ("identity", [0.50, 0.52, 0.54]),
        ("flip", [0.70, 0.73, 0.74]),
        ("gamma", [0.30, 0.31, 0.34]),
        ("dwt", [0.52, 0.50, 0.55]),
    ]);
    let differences = results.comparisons[0].rows.iter().filter_map(|row| row.versus_baseline);
    let verdicts: Vec<Verdict> = differences.map(|difference| difference.verdict).collect();
    assert_eq!(verdicts, [Verdict::Higher, Verdict::Lower, Verdict::CannotTell]);
    assert_eq!(
        results.conclusions,
        [
            "With 10 training patients, test F1 is significantly higher for \"flip\" and lower for \"gamma\" than for \
             the baseline \"identity\". The difference is not significant for \"dwt\".",
            "\"flip\" has the highest validation F1 at the largest training set size."
        ]
    );
}

#[test]
fn of_equal_arms_the_first_is_best() {
    assert_eq!(results(&[("identity", [0.5; 3]), ("flip", [0.5; 3])]).best.name, "identity");
}

#[test]
fn a_claim_is_judged_by_its_whole_interval() {
    // The interval of the difference is from 0.075 to 0.125.
    let arms = [("identity", [0.5; 3]), ("flip", [0.59, 0.60, 0.61])];
    let claims = [
        ("at_least = 0.07", ClaimStatus::Held),
        ("at_least = 0.08", ClaimStatus::Undecided),
        ("at_least = 0.13", ClaimStatus::Refuted),
        ("at_most = 0.07", ClaimStatus::Refuted),
        ("at_least = 0.07\nat_most = 0.12", ClaimStatus::Undecided),
        ("at_least = 0.07\nat_most = 0.13", ClaimStatus::Held),
    ];
    for (range, status) in claims {
        let contrast = toml::from_str(&format!("claim = ''\narm = 'flip'\nagainst = 'identity'\n{range}")).unwrap();
        assert_eq!(results_with(&arms, vec![contrast]).contrasts[0].status, Some(status), "{range}");
    }
}

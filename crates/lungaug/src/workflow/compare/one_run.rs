//! Trains one run of a study and scores it.

use std::path::Path;
use std::time::Instant;

use lungaug_core::{HasRemedy, Message};
use lungaug_dataset::{DataSet, Split};
use lungaug_metrics::{Bootstrap, Maps, Scores, foreground_labels};
use lungaug_models::{Checkpoint, Hardware, Plan, Predictor, Run, SampleStore};
use lungaug_study::{Metric, Perturbation, PerturbedScores, RunScores, SplitScores};

use super::design::Design;
use super::folder::StudyFolder;
use crate::error::in_file;
use crate::workflow::DEFAULT_MEMORY;
use crate::workflow::evaluate::PerturbedScorer;
use crate::workflow::train::train_on;
use crate::{Destination, Error, LabelledCase, Listener, Progress, Result, Scorer};

/// The ROIs of each class that a model of sampled ROIs is scored on. They are the same for every run.
const SCORED_ROIS: usize = 100;

/// Trains a run unless that is done, and adds the scores that it lacks.
pub fn finish(
    design: &Design,
    index: usize,
    folder: &StudyFolder,
    hardware: &Hardware,
    listener: Listener,
) -> Result<RunScores> {
    let mut scores = match folder.scores(index) {
        Some(scores) => scores,
        None => train_and_score(design, index, folder, hardware, listener)?,
    };
    let spec = design.grid.runs[index];
    if design.is_complete(spec, &scores) {
        return Ok(scores);
    }

    let run = Run::open(&folder.run(index))?;
    let data = design.data(spec)?;
    let mut predictor = Predictor::new(&run, hardware)?;
    let foreground = foreground_labels(&run.classes.classes, run.lung_only);
    for split in [Split::Val, Split::Test] {
        let pending = design.pending_perturbations(spec, split, &scores);
        let under = if split == Split::Test { &mut scores.test.under } else { &mut scores.validation.under };
        // Those that do not apply to the scans stay `None`.
        under.extend(pending.iter().map(|perturbation| (perturbation.key(), None)));
        for found in score_under(&pending, &mut predictor, &data, split, listener)? {
            let split_scores = SplitScores::new(&found.scores, None, &foreground, folder.scores_format);
            under.insert(found.perturbation.key(), Some(split_scores));
        }
    }
    if let Some(pairs) = design.pending_pairs(spec, &scores) {
        scores.agreement = Some(pairs.agreement(&mut predictor, listener)?);
    }
    folder.save_scores(index, &scores).map(|()| scores)
}

fn score_under(
    perturbations: &[Perturbation],
    predictor: &mut Predictor,
    data: &DataSet,
    split: Split,
    listener: Listener,
) -> Result<Vec<PerturbedScores>> {
    if perturbations.is_empty() {
        return Ok(Vec::new());
    }
    let scorer = Scorer::for_run(predictor.run(), data, &split.into()).overlap_only();
    let mut perturbed = PerturbedScorer::new(&scorer, perturbations);
    let cases = data.split(split)?;
    let load = |index: usize, scan| LabelledCase::new(data, cases[index], scan);
    for (index, case) in data.load_each(&cases, DEFAULT_MEMORY / 4, load) {
        perturbed.add(index, &case?, predictor).map_err(|error| data.locate_error(cases[index], error))?;
        listener(Progress::Working);
    }
    // The study's results say which perturbations were left out.
    let (scores, _warnings) = perturbed.finish(Bootstrap::NONE)?;
    Ok(scores)
}

fn train_and_score(
    design: &Design,
    index: usize,
    folder: &StudyFolder,
    hardware: &Hardware,
    listener: Listener,
) -> Result<RunScores> {
    let spec = design.grid.runs[index];
    let path = folder.run(index);
    let data = design.data(spec)?;
    let mut settings = design.settings(spec)?;
    if folder.scores_format == 1 {
        // Its finished runs are 2D, with no window or post-processing, and the others must compare with them.
        settings.plan_as_format_1();
    }
    // A checkpoint that cannot be read only costs time.
    let resumed = Checkpoint::open(&path.join(Checkpoint::FILE)).ok();
    let destination = Destination { path: path.clone(), replace: true };
    let trained =
        train_on(&data, &settings, resumed, hardware, &destination, Instant::now(), &|_| listener(Progress::Working));
    let (_, plan) = trained.map_err(|error| match error {
        Error::File(error) => error,
        _ => in_file(&path, Message { text: format!("{}: {error}", design.describe(index)), remedy: error.remedy() }),
    })?;

    let run = Run::open(&path)?;
    let [validation, test] = [Split::Val, Split::Test].map(|split| -> Result<_> {
        let (scores, on_rois) = score(&run, &plan, &data, split, &path, hardware, listener)?;
        let foreground = foreground_labels(&run.classes.classes, run.lung_only);
        Ok(SplitScores::new(&scores, on_rois.as_ref(), &foreground, folder.scores_format))
    });
    let usual = if run.tile.is_some() { Metric::Accuracy } else { Metric::F1 };
    let scores = RunScores {
        format: folder.scores_format,
        trained_with: run.summary.trained_with.clone(),
        ..RunScores::new(run.summary.steps, usual, validation?, test?)
    };
    folder.save_scores(index, &scores).map(|()| scores)
}

/// The scores on a split, and those on its sampled ROIs if the model is one of ROIs.
fn score(
    run: &Run,
    plan: &Plan,
    data: &DataSet,
    split: Split,
    scratch: &Path,
    hardware: &Hardware,
    listener: Listener,
) -> Result<(Scores, Option<Scores>)> {
    let scorer = Scorer::for_run(run, data, &split.into()).overlap_only();
    let mut plan = plan.clone();
    plan.recipe.seed = 0;
    plan.recipe.rois_per_class = Some(SCORED_ROIS);
    let mut rois = plan.draws_rois.then(|| SampleStore::new(&plan, DEFAULT_MEMORY / 4, scratch)).transpose()?;
    let cases = data.split(split)?;
    let mut predictor = Predictor::new(run, hardware)?;
    let mut measured = Vec::new();
    for (number, loaded) in
        data.load_each(&cases, DEFAULT_MEMORY / 4, |number, scan| LabelledCase::new(data, cases[number], scan))
    {
        let case = cases[number];
        let loaded = loaded?;
        measured.push(
            scorer
                .predict_and_measure(&mut predictor, &loaded, split)
                .map_err(|error| data.locate_error(case, error))?
                .1,
        );
        if let Some(rois) = &mut rois {
            rois.add(&loaded.sample, &plan)?;
        }
        listener(Progress::Working);
    }
    let on_rois = rois.map(|rois| score_rois(run, &plan, rois, &scorer, hardware)).transpose()?;
    Ok((scorer.scores(&measured, Bootstrap::NONE)?, on_rois))
}

fn score_rois(run: &Run, plan: &Plan, mut rois: SampleStore, scorer: &Scorer, hardware: &Hardware) -> Result<Scores> {
    rois.close(plan)?;
    let run = run.at_own_resolution();
    let mut predictor = Predictor::new(&run, hardware)?;
    let measure = |index: usize| {
        let roi = rois.get(index)?;
        let truth = roi.labels().expect("an ROI has a class").hard();
        let predicted = predictor.labels(&roi, || ())?;
        let maps = Maps { is_roi: true, ..Maps::new(&truth, &predicted) };
        Ok(scorer.rules.measure(String::new(), String::new(), maps))
    };
    Ok(scorer.rules.summarise(&(0..rois.len()).map(measure).collect::<Result<Vec<_>>>()?, Bootstrap::NONE))
}

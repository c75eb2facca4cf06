//! What the planner chooses and the sampler gives, on small generated data sets.

mod batches;
mod cohort;
mod planner;

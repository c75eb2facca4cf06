use lungaug_models::{Event, Plan};

/// What a workflow reports while it runs.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// A stage with a known number of items has begun.
    Stage(&'static str, usize),
    /// One item of the stage is done.
    Advanced,
    /// Training is about to start, on this many training and validation slices.
    Planned(&'a Plan, [usize; 2]),
    /// Training has moved on.
    Training(Event),
}

/// Hears a workflow's progress, from any thread. Pass `&|_| ()` to ignore it.
pub type Listener<'a> = &'a (dyn Fn(Progress) + Sync);

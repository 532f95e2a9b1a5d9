//! The keyed operators and sorting, where the data does not fit and where keys misbehave.

mod custom;
mod spilling;
mod text_keys;

use std::sync::Arc;

use parking_lot::Mutex;
use rdd_core::engine::TaskMetrics;
use rdd_engine_local::Builder;
use rdd_engine_local::listener::Event;
use rdd_engine_local::prelude::*;

/// A context with a small budget, and the metrics of its tasks.
struct Setup {
    ctx: Context,
    metrics: Arc<Mutex<Vec<TaskMetrics>>>,
}

impl Setup {
    fn new(budget: usize, strict: bool) -> Self {
        let metrics = Arc::<Mutex<Vec<_>>>::default();
        let seen = Arc::clone(&metrics);
        let builder = Builder::default().master("local[2]").memory(budget).strict(strict);
        let builder = builder.listener(move |event: &Event| {
            if let Event::TaskEnded { metrics, .. } = event {
                seen.lock().push(TaskMetrics::clone(metrics));
            }
        });
        Self { ctx: builder.build().unwrap(), metrics }
    }

    /// The metrics of the tasks since the last call.
    fn take_metrics(&self) -> Vec<TaskMetrics> {
        std::mem::take(&mut self.metrics.lock())
    }

    fn records_shuffled(&self) -> u64 {
        self.take_metrics().iter().map(|task| task.shuffle_write_records).sum()
    }
}

fn sorted<T: Data + Ord>(rdd: &Rdd<T>) -> Vec<T> {
    let mut records = rdd.collect().unwrap();
    records.sort();
    records
}

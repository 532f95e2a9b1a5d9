//! The RDD API's rules and Spark's traps, through real jobs.

mod actions;
mod barriers;
mod depth;
mod feeding;
mod jobs;
mod lineage;
mod partitioning;
mod pipe;
mod sampling;
mod shipping;
mod statistics;

use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};

use parking_lot::Mutex;
use rdd_engine_local::Builder;
use rdd_engine_local::listener::Event;
use rdd_engine_local::prelude::*;

fn settings() -> Builder {
    Builder::default().master("local[2]")
}

/// A context on which closures may capture anything.
fn threads() -> Context {
    settings().build().unwrap()
}

/// A context that sends every stage and block as a cluster would.
fn strict() -> Context {
    settings().strict(true).build().unwrap()
}

/// Remembers a context's events.
#[derive(Clone)]
struct Events(Arc<Mutex<Vec<Event>>>);

impl Events {
    fn of(ctx: &Context) -> Self {
        let events = Self(Arc::default());
        let seen = events.clone();
        ctx.local().add_listener(move |event: &Event| seen.0.lock().push(event.clone()));
        events
    }

    /// What `pick` finds in the events since the last call.
    fn take<T>(&self, pick: impl Fn(Event) -> Option<T>) -> Vec<T> {
        self.0.lock().drain(..).filter_map(pick).collect()
    }

    /// The number of tasks in each stage.
    fn stages(&self) -> Vec<usize> {
        self.take(|event| match event {
            Event::StageStarted(stage) => Some(stage.num_tasks),
            _ => None,
        })
    }
}

/// An RDD of one partition that never ends, and a signal for each task that starts on it.
fn endless(ctx: &Context) -> (Rdd<u64>, Receiver<()>) {
    let (starts, started) = channel();
    let records = ctx.range(0..1, 1).flat_map(move |_| {
        let _ = starts.send(());
        std::iter::repeat(1).inspect(|_| std::thread::sleep(std::time::Duration::from_millis(1)))
    });
    (records, started)
}

#[track_caller]
fn failure<T>(result: Result<T>) -> Error {
    result.err().expect("it should have failed")
}

#[track_caller]
fn kind<T>(result: Result<T>) -> ErrorKind {
    failure(result).kind()
}

fn sorted<T: Data + Ord>(rdd: &Rdd<T>) -> Result<Vec<T>> {
    let mut records = rdd.collect()?;
    records.sort();
    Ok(records)
}

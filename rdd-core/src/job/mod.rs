//! Running a function on partitions, which is what every action does.

mod properties;
mod spawn;

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::time::Instant;

use serde::{Deserialize, Serialize};

pub use spawn::AsyncAction;

use crate::engine::{Job, JobEvent, RunningJob, StageCode, TaskBody, TaskOutput, TaskValue};
use crate::lineage::{
    AnyRdd, MAX_PARTITIONS, call_site, check_partition_count, cut_into_stages, planning_at,
};
use crate::panic::catch_panic;
use crate::shipping::Closure;
use crate::stream::{Records, Stream};
use crate::{Context, Data, Func, Rdd, Result, State, TaskContext};
use properties::Submitter;

/// Applies the job's function to one partition (EXE-05).
#[derive(Serialize, Deserialize)]
#[serde(bound = "S: State, F: Func")]
struct ResultTask<T, S, F> {
    rdd: Rdd<T>,
    state: S,
    function: Closure<F>,
}

impl<T: 'static, S: State, F, R: Data> TaskBody for ResultTask<T, S, F>
where
    F: Func + Fn(&S, Stream<T>, &TaskContext) -> Result<R>,
{
    fn run(&self, task: &TaskContext) -> Result<TaskOutput> {
        let records = self.rdd.iterator(task.partition(), task)?;
        let value = (self.function)(&self.state, records, task)?;
        task.check()?;
        TaskValue::new(value, task.env().encodes_results()).map(TaskOutput::Value)
    }
}

impl<T: 'static> Rdd<T> {
    /// Runs `f` on each of the listed partitions, and gives its results in the same order.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let sums = ctx.parallelize(1..=6u32, 3).run_job([2, 0], |records, _| records.sum::<u32>())?;
    /// assert_eq!(sums, [11, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn run_job<R: Data>(
        &self,
        partitions: impl IntoIterator<Item = usize>,
        f: impl Func + Fn(Records<T>, &TaskContext) -> R,
    ) -> Result<Vec<R>> {
        // One more than is allowed, so that even an endless list is refused.
        let partitions = Some(partitions.into_iter().take(MAX_PARTITIONS + 1).collect());
        self.start_job("run_job", partitions, Closure::new(f), |f, records, task| {
            Ok(f(records.into_iter(), task))
        })?
        .collect()
    }

    /// Starts a job on the listed partitions, or on all. This is how to write a new action.
    ///
    /// Whatever `f` needs goes in `state`, so that it can reach executors.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let numbers = ctx.range(0..10u64, 2);
    /// let heads = numbers.start_job("heads", None, 2, |&count, mut records, _| records.take(count))?;
    /// assert_eq!(heads.collect::<Result<Vec<_>>>()?, [[0, 1], [5, 6]]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn start_job<S: State, R: Data>(
        &self,
        action: &'static str,
        partitions: Option<Vec<usize>>,
        state: S,
        f: impl Func + Fn(&S, Stream<T>, &TaskContext) -> Result<R>,
    ) -> Result<JobResults<R>> {
        let context = self.context()?;
        let body = ResultTask { rdd: self.clone(), state, function: Closure::new(f) };
        let code = StageCode::new(context.id(), body);
        let job = submit(context, self.node(), action, partitions, code)?;
        Ok(JobResults { job: Some(job), early: BTreeMap::new(), next: 0, results: PhantomData })
    }
}

#[track_caller]
fn submit(
    context: &Context,
    rdd: &AnyRdd,
    action: &'static str,
    partitions: Option<Vec<usize>>,
    code: StageCode,
) -> Result<Box<dyn RunningJob>> {
    let (site, submitter) = (call_site(), Submitter::of(context));
    submitter.check()?;
    planning_at(site, || crate::checkpoint::store_marked(context, rdd))?;
    // Custom RDDs are asked for their locations here.
    let (map_stages, result_stage) =
        catch_panic(|| cut_into_stages(context, rdd, code, (action, site)))?;
    let count = result_stage.num_partitions;
    let partitions = partitions.unwrap_or_else(|| (0..count).collect());
    if let Some(&missing) = partitions.iter().find(|&&partition| partition >= count) {
        return Err(rdd.no_such_partition(missing, count));
    }
    check_partition_count(partitions.len())?;
    let properties = submitter.tagged_properties();
    let job = Job { map_stages, result_stage, partitions, properties, action, site };
    let running = context.engine().submit(job)?;
    // A cancellation since the first check may have found no job to cancel.
    submitter.check().map(|()| running)
}

/// The results of a running job. As an iterator it gives them in the order of the job's partitions
/// (RDD-06), and ends when the job has. Dropping it earlier cancels the job.
pub struct JobResults<R> {
    job: Option<Box<dyn RunningJob>>,
    /// Results that arrived before their turn.
    early: BTreeMap<usize, TaskValue>,
    next: usize,
    results: PhantomData<fn() -> R>,
}

impl<R: Data> JobResults<R> {
    /// The next result to arrive, with its position among the job's partitions. `None` once the
    /// job has ended or `deadline` has passed. Use this or the iterator, not both.
    pub fn next_arrival(&mut self, deadline: Option<Instant>) -> Result<Option<(usize, R)>> {
        let arrival = next_value(&mut self.job, deadline)?;
        arrival.map(|(index, value)| Ok((index, value.open()?))).transpose()
    }
}

impl<T: Data> JobResults<Vec<Vec<T>>> {
    /// Every partition's pieces in one list.
    pub(crate) fn concatenated(self) -> Result<Vec<T>> {
        let pieces: Vec<Vec<T>> = self.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        let pieces = match <[_; 1]>::try_from(pieces) {
            Ok([only]) => return Ok(only),
            Err(several) => several,
        };
        let mut all = Vec::with_capacity(pieces.iter().map(Vec::len).sum());
        pieces.into_iter().for_each(|mut piece| all.append(&mut piece));
        Ok(all)
    }
}

fn next_value(
    job: &mut Option<Box<dyn RunningJob>>,
    deadline: Option<Instant>,
) -> Result<Option<(usize, TaskValue)>> {
    let Some(running) = job else { return Ok(None) };
    match running.next_event(deadline) {
        Ok(JobEvent::Result { index, value }) => Ok(Some((index, value))),
        Ok(JobEvent::TimedOut) => Ok(None),
        end => {
            *job = None;
            end.map(|_| None)
        }
    }
}

impl<R: Data> Iterator for JobResults<R> {
    type Item = Result<R>;

    fn next(&mut self) -> Option<Result<R>> {
        let mut due = self.early.remove(&self.next);
        while due.is_none() {
            match next_value(&mut self.job, None).transpose()? {
                Ok((index, value)) if index == self.next => due = Some(value),
                Ok((index, value)) => drop(self.early.insert(index, value)),
                Err(error) => return Some(Err(error)),
            }
        }
        self.next += 1;
        due.map(TaskValue::open)
    }
}

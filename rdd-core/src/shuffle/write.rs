//! The shuffle-map task.

use std::slice;
use std::sync::Arc;

use rdd_shuffle_api::{
    MapStatus, ShuffleError, ShuffleId, ShuffleWriteProcessor, StandardWriteProcessor,
};
use rdd_storage_api::Block;
use serde::{Deserialize, Serialize};

use super::{AnySerializer, Digest, Router, Scatter, ShuffleOptions, task_error};
use crate::accumulator::{Frame, Scope};
use crate::engine::{TaskBody, TaskOutput};
use crate::stream::{Batch, FirstError, Stream};
use crate::{Error, ErrorKind, Rdd, Result, TaskContext};

/// Longer runs would gain nothing, even on disk.
const MOST_BUFFERED: usize = 128 << 20;

/// Feeds one partition to the shuffle's write processor (EXE-05).
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct MapTask<T, R: Router<T>> {
    shuffle: ShuffleId,
    rdd: Rdd<T>,
    router: R,
    serializer: Option<AnySerializer<R::Record>>,
    processor: Option<Arc<dyn ShuffleWriteProcessor>>,
}

/// One filling of the buffers, as blocks in the order of their lanes.
type Run = Box<dyn Iterator<Item = Result<(u32, Block)>>>;

impl<T: 'static, R: Router<T>> MapTask<T, R> {
    pub(super) fn new(
        shuffle: ShuffleId,
        rdd: Rdd<T>,
        router: R,
        ShuffleOptions { serializer, processor }: ShuffleOptions<R::Record>,
    ) -> Self {
        Self { shuffle, rdd, router, serializer, processor }
    }

    fn write(&self, digest: &Digest, task: &TaskContext) -> Result<MapStatus> {
        let input = self.rdd.iterator(task.partition(), task)?;
        let mut records = Some(self.router.prepare(input, digest, task).measured());
        let limit = (task.memory().share() / 2).min(MOST_BUFFERED);
        let mut scatter = Scatter::new(self.router.lanes().total(), limit, task);
        if self.serializer.is_some() {
            scatter.never_encode();
        }
        let mut next_run = || -> Result<Option<Run>> {
            let Some(unread) = &mut records else { return Ok(None) };
            if !self.fill(&mut scatter, unread, digest, task.partition())? {
                records = None;
            }
            // An iterator that user code held may have ended early, on an error.
            task.check()?;
            let serializer = self.serializer.clone();
            Ok(Some(Box::new(scatter.drain().map(move |(lane, block)| match &serializer {
                Some(serializer) => Ok((lane, serializer.encode(block)?)),
                None => Ok((lane, block)),
            }))))
        };
        write_runs(&mut next_run, self.processor.as_deref(), task)
    }

    /// Adds records until the buffers are full. False at the end.
    fn fill(
        &self,
        scatter: &mut Scatter<R::Record>,
        records: &mut Stream<R::Record>,
        digest: &Digest,
        map: usize,
    ) -> Result<bool> {
        let mut lanes = Vec::new();
        loop {
            let limit = records.next_limit()?;
            let batch = if scatter.is_encoding() && !R::NEEDS_BATCHES {
                let mut encode = |record: &[R::Record]| {
                    lanes.clear();
                    self.router.route(record, digest, map, &mut lanes)?;
                    scatter.encode_all(record, &lanes)
                };
                FirstError::of(|error| {
                    records.show_fed(limit, |one| error.unless_set(|| encode(slice::from_ref(one))))
                })?
            } else {
                records.pull(limit)?
            };
            let Some(batch) = batch.map(Batch::without_gaps) else { return Ok(false) };
            lanes.clear();
            self.router.route(batch.view().0, digest, map, &mut lanes)?;
            if !scatter.push_all(batch, &lanes)? {
                return Ok(true);
            }
        }
    }
}

fn write_runs(
    next_run: &mut dyn FnMut() -> Result<Option<Run>>,
    processor: Option<&dyn ShuffleWriteProcessor>,
    task: &TaskContext,
) -> Result<MapStatus> {
    let env = task.env();
    let request = env.write_request(task.info()).ok_or_else(|| {
        Error::new(ErrorKind::Misuse, "the engine ran a map task outside a map stage")
    })?;
    let runs = std::iter::from_fn(|| next_run().transpose());
    let blocks =
        runs.flat_map(|run| run.unwrap_or_else(|error| Box::new([Err(error)].into_iter())));
    let mut source = blocks.map(|next| {
        let encoded = next.and_then(|(lane, block)| {
            Ok((lane, if env.encodes_blocks() { block.encoded()? } else { block }))
        });
        encoded.map_err(|error| {
            // So that no processor can turn the task's failure into a short output.
            task.fail(error.clone());
            ShuffleError::Source(error.into())
        })
    });
    let processor = processor.unwrap_or(&StandardWriteProcessor);
    let written =
        task.block_on(processor.write(&**env.shuffle().manager(), request, &mut source))?;
    let status = written.map_err(|error| task_error(error, task))?;
    task.record(|metrics| {
        metrics.shuffle_write_bytes += status.bytes();
        metrics.shuffle_write_records += status.records();
    });
    Ok(status)
}

impl<T: 'static, R: Router<T>> TaskBody for MapTask<T, R> {
    fn run(&self, task: &TaskContext) -> Result<TaskOutput> {
        let (digest, mut frame) = (Digest::default(), Frame::default());
        let status = frame.collecting(task, || self.write(&digest, task))?;
        frame.close(Scope::Map(self.shuffle, task.partition()), task)?;
        Ok(TaskOutput::Map(status, digest.get()))
    }
}

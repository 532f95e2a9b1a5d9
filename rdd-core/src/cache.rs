//! Persisting an RDD, and reading a persisted partition.

use std::marker::PhantomData;
use std::sync::Arc;

use rdd_storage_api::{BlockId, StorageLevel, StoredBlocks};
use serde::{Deserialize, Serialize};

use crate::accumulator::{Frame, Scope};
use crate::chunk::wait_for_each;
use crate::engine::{CacheWriter, Lookup};
use crate::heap::Growth;
use crate::lineage::{AnyStream, Storage};
use crate::rdd::typed_stream;
use crate::shipping::{Ship, serde_by_index, ships_as};
use crate::stream::{Batch, Source, Stream};
use crate::{Data, Error, ErrorKind, Rdd, Result, TaskContext};

/// A partition is stored in blocks of about this size, so that it can stream to and from disk.
const BLOCK_BYTES: usize = 256 << 10;

impl<T: Data> Rdd<T> {
    /// Keeps each partition at `level` once an action has computed it. Giving the same level again
    /// is harmless; another one needs [`unpersist`](Self::unpersist) first.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let squares = ctx.parallelize(0..100u64, 4).map(|n| n * n);
    /// squares.persist(StorageLevel::MEMORY_AND_DISK)?;
    /// assert_eq!(squares.count()?, 100);
    /// assert!(squares.persist(StorageLevel::DISK_ONLY).is_err());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn persist(&self, level: StorageLevel) -> Result<Self> {
        let context = self.context()?;
        let only_copy = self.node().checkpoint().is_local();
        let level = if only_copy { level.with_disk() } else { level };
        let mut storage = self.node().storage().write();
        match &*storage {
            Some(Storage { level: current, .. }) if *current != level && !only_copy => {
                let message = format!(
                    "this RDD is persisted at {current}; call `unpersist` before persisting it at \
                     {level}"
                );
                return Err(Error::new(ErrorKind::StorageLevel, message));
            }
            _ if level.stores() => {
                context.persisted().lock().insert(self.id(), self.node().downgrade());
                *storage = Some(Storage { level, reader: Typed::<T>(PhantomData).into() });
            }
            _ => {}
        }
        Ok(self.clone())
    }

    /// [`persist`](Self::persist) at `MEMORY_ONLY`: a partition that does not fit is recomputed.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let numbers = ctx.parallelize(0..10u8, 2).cache()?;
    /// assert_eq!(numbers.storage_level(), StorageLevel::MEMORY_ONLY);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn cache(&self) -> Result<Self> {
        self.persist(StorageLevel::MEMORY_ONLY)
    }
}

impl<T> Rdd<T> {
    /// The level at which it is persisted.
    pub fn storage_level(&self) -> StorageLevel {
        self.node().storage_level()
    }
}

type Compute<'a> = &'a dyn Fn() -> Result<AnyStream>;

/// Reads through the cache. It remembers that the records are [`Data`], which a node cannot.
#[derive(Clone)]
pub(crate) struct CacheReader(Arc<dyn Untyped>);

serde_by_index!(CacheReader, |reader| &*reader.0);

trait Untyped: Ship {
    fn read(&self, _: BlockId, _: StorageLevel, _: &TaskContext, _: Compute) -> Result<AnyStream>;
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct Typed<T>(PhantomData<fn() -> T>);

ships_as!([T: Data] Typed<T> => CacheReader);

impl CacheReader {
    pub(crate) fn read(
        &self,
        id: BlockId,
        level: StorageLevel,
        task: &TaskContext,
        compute: Compute,
    ) -> Result<AnyStream> {
        self.0.read(id, level, task, compute)
    }
}

impl<T: Data> Untyped for Typed<T> {
    fn read(
        &self,
        id: BlockId,
        level: StorageLevel,
        task: &TaskContext,
        compute: Compute,
    ) -> Result<AnyStream> {
        let records: Stream<T> =
            match task.block_on(task.env().cache().get_or_lock(id, level))?? {
                Lookup::Hit { blocks, notes } => {
                    task.tally().repeat(&notes)?;
                    stored(blocks, task)
                }
                Lookup::Miss(writer) => fill(writer, id, task, compute)?,
            };
        Ok(Box::new(records))
    }
}

fn stored<T: Data>(blocks: StoredBlocks, task: &TaskContext) -> Stream<T> {
    Stream::from_blocks(wait_for_each(blocks, task))
}

/// Computes the whole partition into the cache, and then reads it (STO-03).
fn fill<T: Data>(
    mut writer: Box<dyn CacheWriter>,
    id: BlockId,
    task: &TaskContext,
    compute: Compute,
) -> Result<Stream<T>> {
    let (mut frame, growth) = (Frame::default(), Growth::new(task));
    let mut records: Stream<T> = typed_stream(frame.collecting(task, compute)?);
    while let Some(block) = frame.collecting(task, || records.next_block(BLOCK_BYTES))? {
        let block = if task.env().encodes_blocks() { block.encoded()? } else { block };
        growth.note(block.size());
        if let Some(given_back) = task.block_on(writer.append(block))?? {
            let rest = Uncached { records, frame, id, task: task.clone() };
            let mut parts = [stored(given_back, task), Stream::new(rest)].into_iter();
            return Ok(Stream::concat(move || Ok(parts.next())));
        }
    }
    frame.collecting(task, || drop(records));
    // An iterator that user code held may have ended early, on an error.
    task.check()?;
    let notes = frame.close(Scope::Cached(id), task)?;
    Ok(stored(task.block_on(writer.commit(notes))??, task))
}

/// The rest of a partition that did not fit (STO-06).
struct Uncached<T> {
    records: Stream<T>,
    frame: Frame,
    id: BlockId,
    task: TaskContext,
}

impl<T: 'static> Source<T> for Uncached<T> {
    fn pull(&mut self, limit: usize) -> Result<Option<Batch<'_, T>>> {
        let records = &mut self.records;
        let batch = self.frame.collecting(&self.task, || records.pull(limit))?;
        if batch.is_none() {
            std::mem::take(&mut self.frame).close(Scope::Cached(self.id), &self.task)?;
        }
        Ok(batch)
    }
}

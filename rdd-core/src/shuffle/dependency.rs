//! A shuffle as an edge of the lineage.

use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rdd_scheduler::Preference;
use rdd_shuffle_api::{ShuffleId, ShuffleWriteProcessor};
use serde::{Deserialize, Serialize};

use super::write::MapTask;
use super::{AnySerializer, Router, Shuffled};
use crate::engine::{Resource, ShuffleOutput, StageCode};
use crate::lineage::{AnyRdd, call_site, check_partition_count};
use crate::operator::Order;
use crate::partitioner::scale_hash;
use crate::{Context, Error, Rdd, Result};

/// How a shuffle's reduce partitions make up the user's.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Lanes {
    pub(crate) partitions: usize,
    /// A power of two.
    pub(crate) per_partition: usize,
}

impl Lanes {
    /// One lane for each partition, when records are only to be moved.
    pub(crate) fn single(operation: &str, partitions: usize) -> Result<Self> {
        Self::for_size(operation, partitions, Some(0))
    }

    /// Lanes that fit the processor's cache, if the input is about as large as guessed.
    pub(crate) fn for_size(operation: &str, partitions: usize, bytes: Option<u64>) -> Result<Self> {
        const LANE_BYTES: u64 = 512 << 10;
        /// More streams of writes than this would thrash the map task's cache instead.
        const MOST_LANES: u64 = 1024;
        const LANES_FOR_UNKNOWN_SIZE: u64 = 256;
        if partitions == 0 {
            return Err(Error::zero_partitions(operation));
        }
        check_partition_count(partitions)?;
        let total = bytes.map_or(LANES_FOR_UNKNOWN_SIZE, |bytes| bytes / LANE_BYTES);
        let per_partition = 1 << (total.min(MOST_LANES) as usize / partitions).max(1).ilog2();
        Ok(Self { partitions, per_partition })
    }

    #[inline]
    pub(crate) fn total(self) -> usize {
        self.partitions * self.per_partition
    }

    #[inline]
    pub(crate) fn of(self, partition: usize) -> Range<u32> {
        (partition * self.per_partition) as u32..((partition + 1) * self.per_partition) as u32
    }

    /// Which lane of its partition a key with this routing hash is in. It takes the bits that
    /// follow the partition's, so shuffles with different numbers of lanes give keys in about the
    /// same order, and joining their outputs in place stays in the cache.
    #[inline]
    pub(crate) fn pick(self, hash: u64) -> usize {
        scale_hash(hash.wrapping_mul(self.partitions as u64), self.per_partition)
    }
}

/// What may be replaced for one shuffle of records `T`.
pub(crate) struct ShuffleOptions<T> {
    pub(crate) serializer: Option<AnySerializer<T>>,
    pub(crate) processor: Option<Arc<dyn ShuffleWriteProcessor>>,
}

impl<T> Default for ShuffleOptions<T> {
    fn default() -> Self {
        Self { serializer: None, processor: None }
    }
}

impl<T> Clone for ShuffleOptions<T> {
    fn clone(&self) -> Self {
        Self { serializer: self.serializer.clone(), processor: self.processor.clone() }
    }
}

/// A parent that is read through a shuffle. The output is freed when the last clone is dropped.
#[derive(Clone)]
pub struct ShuffleDependency(Arc<Shared>);

struct Shared {
    id: ShuffleId,
    lanes: Lanes,
    order: Order,
    was_indeterminate: AtomicBool,
    origin: (&'static str, &'static Location<'static>),
    map_code: StageCode,
    parent: AnyRdd,
    context: Context,
}

impl<T: 'static> Rdd<T> {
    /// Sets up a shuffle of this RDD, while `operation` is being planned.
    pub(crate) fn shuffled<R: Router<T>>(
        &self,
        operation: &'static str,
        router: R,
        options: ShuffleOptions<R::Record>,
    ) -> Result<Shuffled<R::Record>> {
        let context = self.context()?.clone();
        let (id, lanes) = (context.next_shuffle_id(), router.lanes());
        let serializer = options.serializer.clone();
        let task = MapTask::new(id, self.clone(), router, options);
        let dependency = ShuffleDependency(Arc::new(Shared {
            id,
            lanes,
            order: R::ORDER,
            was_indeterminate: AtomicBool::new(false),
            origin: (operation, call_site()),
            map_code: StageCode::new(context.id(), task),
            parent: self.erased(),
            context,
        }));
        Ok(Shuffled::new(dependency, lanes, serializer))
    }
}

impl ShuffleDependency {
    /// The shuffle's name.
    pub fn id(&self) -> ShuffleId {
        self.0.id
    }

    /// The RDD that is shuffled.
    pub fn parent(&self) -> &AnyRdd {
        &self.0.parent
    }

    pub(crate) fn map_code(&self) -> &StageCode {
        &self.0.map_code
    }

    pub(crate) fn origin(&self) -> (&'static str, &'static Location<'static>) {
        self.0.origin
    }

    pub(crate) fn order(&self) -> Order {
        self.0.order
    }

    /// A checkpoint upstream makes an indeterminate shuffle determinate. Output written before then
    /// came from other records than the checkpoint's, and must not be mixed with a partial rerun.
    pub(crate) fn note_indeterminate(&self, now: bool) {
        if self.0.was_indeterminate.swap(now, Ordering::Relaxed) && !now {
            self.0.context.engine().release(Resource::ShuffleOutput(self.0.id));
        }
    }

    pub(crate) fn output(&self) -> ShuffleOutput {
        ShuffleOutput { id: self.0.id, num_reducers: self.0.lanes.total() as u32 }
    }

    pub(crate) fn preference(&self, partition: usize) -> Preference {
        Preference::Shuffle { shuffle: self.0.id, reduces: self.0.lanes.of(partition) }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.context.engine().release(Resource::Shuffle(self.id));
    }
}

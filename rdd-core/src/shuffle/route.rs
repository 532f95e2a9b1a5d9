//! Choosing each record's lane.

use std::cell::Cell;
use std::rc::Rc;

use rdd_scheduler::Fingerprint;
use serde::{Deserialize, Serialize};

use super::Lanes;
use crate::operator::Order;
use crate::partitioner::{HashUse, Partitioner, Partitioning, scale_hash};
use crate::stream::Stream;
use crate::{Data, Error, ErrorKind, Key, Result, State, TaskContext};

/// A map task's [`Fingerprint`] so far (SCH-17).
#[derive(Clone, Default)]
pub(crate) struct Digest(Rc<Cell<Fingerprint>>);

impl Digest {
    pub(crate) fn add(&self, records: usize, sum: u64) {
        let old = self.get();
        let (records, sum) = (old.records + records as u64, old.sum.wrapping_add(sum));
        self.0.set(Fingerprint { records, sum });
    }

    /// What these destinations add to the sum.
    pub(crate) fn sum_of(lanes: &[u32]) -> u64 {
        lanes.iter().map(|lane| HashUse::Routing.hash(lane)).fold(0, u64::wrapping_add)
    }

    pub(crate) fn get(&self) -> Fingerprint {
        self.0.get()
    }
}

/// The map side of a shuffle of records `T`.
pub(crate) trait Router<T>: State {
    /// What is written.
    type Record: Data;

    /// How the destinations depend on the order of the input.
    const ORDER: Order = Order::Kept;

    /// Whether routing records one at a time would be much slower.
    const NEEDS_BATCHES: bool = false;

    fn lanes(&self) -> Lanes;

    /// Turns the input into what is written.
    fn prepare(&self, input: Stream<T>, _: &Digest, _: &TaskContext) -> Stream<Self::Record>;

    /// Fills the empty `lanes` with that of each record.
    /// Either this or `prepare` adds each input record to the digest.
    fn route(&self, _: &[Self::Record], _: &Digest, map: usize, lanes: &mut Vec<u32>)
    -> Result<()>;
}

/// Sends a pair to its key's partition, and to the lane of it that the key's hash picks.
#[derive(Serialize, Deserialize)]
#[serde(bound = "K: 'static")]
pub(crate) struct ByKey<K> {
    pub(crate) partitioning: Partitioning<K>,
    pub(crate) lanes: Lanes,
}

impl<K: Key, V: Data> Router<(K, V)> for ByKey<K> {
    type Record = (K, V);

    fn lanes(&self) -> Lanes {
        self.lanes
    }

    fn prepare(&self, input: Stream<(K, V)>, _: &Digest, _: &TaskContext) -> Stream<(K, V)> {
        input
    }

    fn route(
        &self,
        records: &[(K, V)],
        digest: &Digest,
        _: usize,
        lanes: &mut Vec<u32>,
    ) -> Result<()> {
        self.lanes_of(records, digest, lanes)?;
        if !self.partitioning.is_hash() {
            digest.add(0, Digest::sum_of(lanes));
        }
        Ok(())
    }
}

impl<K: Key> ByKey<K> {
    /// The lane of each record, adding only its key to the digest.
    pub(crate) fn lanes_of<V>(
        &self,
        records: &[(K, V)],
        digest: &Digest,
        lanes: &mut Vec<u32>,
    ) -> Result<()> {
        let (all, partitions) = (self.lanes, self.lanes.partitions);
        let mut sum = 0u64;
        let hashed = records.iter().map(|(key, _)| {
            let hash = HashUse::Routing.hash(key);
            sum = sum.wrapping_add(hash);
            (key, hash)
        });
        if self.partitioning.is_hash() {
            // The same as choosing the partition and then its lane.
            lanes.extend(hashed.map(|(_, hash)| scale_hash(hash, all.total()) as u32));
        } else {
            for (key, hash) in hashed {
                let partition = self.partitioning.partition(key);
                if partition >= partitions {
                    return Err(out_of_range(partition, partitions));
                }
                lanes.push(all.of(partition).start + all.pick(hash) as u32);
            }
        }
        digest.add(records.len(), sum);
        Ok(())
    }
}

fn out_of_range(partition: usize, partitions: usize) -> Error {
    let message = format!(
        "a partitioner with {partitions} partitions put a key in partition {partition}; it must \
         return less than its `num_partitions`"
    );
    Error::new(ErrorKind::InvalidArgument, message)
}

/// Deals records out in turn, from a start that is fixed for each map task (RDD-15).
#[derive(Serialize, Deserialize)]
pub(crate) struct RoundRobin(pub(crate) Lanes);

impl<T: Data> Router<T> for RoundRobin {
    type Record = T;

    const ORDER: Order = Order::Sensitive;

    fn lanes(&self) -> Lanes {
        self.0
    }

    fn prepare(&self, input: Stream<T>, _: &Digest, _: &TaskContext) -> Stream<T> {
        input
    }

    fn route(
        &self,
        records: &[T],
        digest: &Digest,
        map: usize,
        lanes: &mut Vec<u32>,
    ) -> Result<()> {
        let count = self.0.total() as u32;
        let start = scale_hash(HashUse::Routing.hash(&map), count as usize) as u64;
        let next = ((start + digest.get().records) % u64::from(count)) as u32;
        digest.add(records.len(), 0);
        lanes.extend((next..count).chain((0..count).cycle()).take(records.len()));
        Ok(())
    }
}

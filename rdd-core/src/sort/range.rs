//! Cutting keys into ranges.

use std::borrow::Borrow;

use serde::{Deserialize, Serialize};

use super::order::{KeyOf, PairKey};
use super::sample::Sample;
use crate::partitioner::Partitioner;
use crate::shuffle::{Digest, Lanes, Router};
use crate::stream::Stream;
use crate::{Data, Rdd, Result, State, TaskContext};

/// Places keys by comparing them with bounds, so that each partition holds one range (RDD-13).
///
/// ```
/// # use rdd_engine_local::prelude::*;
/// use rdd_core::RangePartitioner;
///
/// let decades = RangePartitioner::from_bounds(vec![9, 19], true);
/// assert_eq!([9, 10, 20].map(|key| decades.partition(&key)), [0, 1, 2]);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RangePartitioner<K> {
    bounds: Vec<K>,
    ascending: bool,
}

impl<K: Data + Ord> RangePartitioner<K> {
    /// Runs a job that samples the keys of `rdd`, to cut them into about equal ranges. Few distinct
    /// keys give fewer than `partitions`.
    #[track_caller]
    pub fn sample<V: Data>(rdd: &Rdd<(K, V)>, partitions: usize, ascending: bool) -> Result<Self> {
        Ok(Ranges::sample("RangePartitioner", rdd, PairKey, ascending, partitions)?.partitioner())
    }

    /// One more partition than there are distinct bounds. A key equal to a bound joins the smaller
    /// keys. Unless `ascending`, the first partition has the largest keys.
    pub fn from_bounds(mut bounds: Vec<K>, ascending: bool) -> Self {
        bounds.sort();
        bounds.dedup_by(|a, b| K::cmp(a, b).is_eq());
        Self { bounds, ascending }
    }

    /// The bounds, ascending.
    pub fn bounds(&self) -> &[K] {
        &self.bounds
    }

    /// Whether the first partition has the smallest keys.
    pub fn is_ascending(&self) -> bool {
        self.ascending
    }
}

impl<K: Data + Ord> Partitioner<K> for RangePartitioner<K> {
    fn num_partitions(&self) -> usize {
        self.bounds.len() + 1
    }

    fn partition(&self, key: &K) -> usize {
        let below = self.bounds.partition_point(|bound| bound < key);
        if self.ascending { below } else { self.bounds.len() - below }
    }
}

/// The ranges of a sort's lanes. Each of its partitions is a run of neighbouring lanes.
#[derive(Serialize, Deserialize)]
#[serde(bound = "K: Data, X: State")]
pub(super) struct Ranges<K, X> {
    key: X,
    /// One fewer than the lanes, ascending, and repeated where a lane is to stay empty.
    bounds: Vec<K>,
    /// Whether each lane has just the key that is both its bounds. A key so common is set apart
    /// from smaller ones, and its records need be neither held nor sorted.
    single_keys: Vec<bool>,
    lanes: Lanes,
    ascending: bool,
}

impl<K: Data + Ord, X> Ranges<K, X> {
    #[track_caller]
    pub(super) fn sample<T: Data>(
        operation: &str,
        rdd: &Rdd<T>,
        key: X,
        ascending: bool,
        partitions: usize,
    ) -> Result<Self>
    where
        X: KeyOf<T, Key = K>,
    {
        const KEYS_PER_PARTITION: usize = 60;
        const MOST_KEYS: usize = 3_000_000;
        const KEYS_PER_LANE: usize = 8;
        let most_lanes = Lanes::for_size(operation, 1, Some(u64::MAX))?.total();
        Lanes::single(operation, partitions)?;
        let size = (partitions * KEYS_PER_PARTITION).clamp(most_lanes * KEYS_PER_LANE, MOST_KEYS);
        let sample = Sample::of(rdd, key.clone(), size)?;

        let outer = sample.distinct_bounds(partitions);
        // With no table beside them, twice as many records fit the cache.
        let mut lanes = Lanes::for_size(operation, outer.len() + 1, Some(sample.bytes / 2))?;
        while lanes.per_partition > 1 && lanes.total() * 2 > sample.len() {
            lanes.per_partition /= 2;
        }
        let mut bounds = Vec::with_capacity(lanes.total());
        for partition in 0..lanes.partitions {
            let (low, high) = (outer[..partition].last(), outer.get(partition));
            bounds.append(&mut sample.bounds_between(low, high, lanes.per_partition));
            bounds.extend(high.cloned());
        }
        debug_assert_eq!(bounds.len() + 1, lanes.total(), "each partition has a sampled key");
        let repeats = |lane: usize| {
            !lane.is_multiple_of(lanes.per_partition)
                && bounds.get(lane).is_some_and(|high| high.cmp(&bounds[lane - 1]).is_eq())
        };
        let single_keys = (0..lanes.total()).map(repeats).collect();
        Ok(Self { key, bounds, single_keys, lanes, ascending })
    }

    /// How many bounds lie below each key. It is a binary search for every key at once, a level at
    /// a time: the comparisons of one level do not wait for each other, and none is a branch.
    fn search(&self, keys: &[impl Borrow<K>]) -> Vec<u32> {
        let mut lanes = vec![0u32; keys.len()];
        let Some(levels) = self.bounds.len().checked_ilog2() else { return lanes };
        for level in (0..=levels).rev() {
            let bounds = &self.bounds[(1 << level) - 1..];
            for (lane, key) in lanes.iter_mut().zip(keys) {
                // A shift, since the compiler turns any choice between two steps into a branch.
                *lane += u32::from(bounds[*lane as usize] < *key.borrow()) << level;
            }
            if level == levels {
                // The upper lanes are searched from further down, to make a power of two of them.
                let upper = (self.bounds.len() + 1 - (1 << level)) as u32;
                lanes.iter_mut().for_each(|lane| *lane = upper.min(*lane));
            }
        }
        lanes
    }

    /// The lanes of the shuffle that have one key each, ascending.
    pub(super) fn lanes_of_one_key(&self) -> Vec<u32> {
        let mut flags = self.single_keys.clone();
        if !self.ascending {
            flags.reverse();
        }
        (0..).zip(flags).filter_map(|(lane, single)| single.then_some(lane)).collect()
    }

    pub(super) fn partitioner(&self) -> RangePartitioner<K> {
        let step = self.lanes.per_partition;
        let bounds = self.bounds.iter().skip(step - 1).step_by(step).cloned().collect();
        RangePartitioner { bounds, ascending: self.ascending }
    }
}

impl<T: Data, K: Data + Ord, X: KeyOf<T, Key = K>> Router<T> for Ranges<K, X> {
    type Record = T;

    const NEEDS_BATCHES: bool = true;

    fn lanes(&self) -> Lanes {
        self.lanes
    }

    fn prepare(&self, input: Stream<T>, _: &Digest, _: &TaskContext) -> Stream<T> {
        input
    }

    fn route(&self, records: &[T], digest: &Digest, _: usize, lanes: &mut Vec<u32>) -> Result<()> {
        let keys: Vec<_> = records.iter().map(|record| self.key.key(record)).collect();
        *lanes = match &keys[..] {
            // Input that is sorted already mostly sends a whole batch to one lane.
            [first, .., last]
                if keys.is_sorted_by(|a, b| K::le(a.borrow(), b.borrow()))
                    && let [lane, last_lane] =
                        self.search(&[first, last].map(Borrow::<K>::borrow))[..]
                    && lane == last_lane =>
            {
                vec![lane; keys.len()]
            }
            _ => self.search(&keys),
        };
        if self.single_keys.contains(&true) {
            for (lane, key) in lanes.iter_mut().zip(&keys) {
                let at = *lane as usize;
                let is_set_apart = self.single_keys.get(at + 1) == Some(&true)
                    && self.bounds[at].cmp(key.borrow()).is_eq();
                *lane += u32::from(is_set_apart);
            }
        }
        if !self.ascending {
            lanes.iter_mut().for_each(|lane| *lane = self.bounds.len() as u32 - *lane);
        }
        digest.add(lanes.len(), Digest::sum_of(lanes));
        Ok(())
    }
}

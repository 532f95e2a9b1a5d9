//! Sorting. A sample of the keys cuts them into ranges, each a lane of the shuffle, and the lanes
//! are sorted one after another. One that does not fit in memory is sorted in runs and merged.

mod order;
mod range;
mod rank;
mod runs;
mod sample;

use serde::{Deserialize, Serialize};

pub use range::RangePartitioner;

use crate::operator::{Closure, Layout, Order};
use crate::partitioner::{AnyPartitioner, Partitioner, Partitioning, default_count};
use crate::shuffle::ShuffleOptions;
use crate::spill::{Input, Inputs};
use crate::stream::Stream;
use crate::{Data, Dependency, Func, Key, Operator, Rdd, Result, State, TaskContext};
use order::{Compare, KeyOf, Natural, PairKey, Sorter};
use range::Ranges;

#[derive(Serialize, Deserialize)]
#[serde(bound = "T: Data, X: State, C: State")]
struct Sorted<T, X, C> {
    input: Input<T>,
    sorter: Sorter<X, C>,
    /// Ascending. Such a lane is in order as it comes.
    lanes_of_one_key: Vec<u32>,
    partitions: usize,
    #[serde(skip)]
    partitioner: Option<AnyPartitioner>,
    #[serde(skip)]
    order: Order,
}

impl<T: Data, X: KeyOf<T>, C: Compare<X::Key>> Operator for Sorted<T, X, C> {
    type Item = T;

    fn dependencies(&self) -> Vec<Dependency> {
        self.input.dependencies()
    }

    fn layout(&self) -> Result<Layout> {
        let layout = Layout::new(self.partitions).with_order(self.order);
        Ok(layout.with_partitioner(self.partitioner.clone()))
    }

    fn compute(&self, partition: usize, task: &TaskContext) -> Result<Stream<T>> {
        let mut piles = self.input.piles(partition, task)?;
        let (sorter, task) = (self.sorter.clone(), task.clone());
        let in_order = self.lanes_of_one_key.clone();
        Ok(Stream::concat(move || {
            let Some(mut pile) = piles.next().transpose()? else { return Ok(None) };
            match pile.large_lane() {
                Some(lane) if in_order.binary_search(&lane).is_ok() => Ok(Some(pile.read())),
                _ => runs::sort(pile, &sorter, &task).map(Some),
            }
        }))
    }
}

impl<T: Data> Rdd<T> {
    /// The records in the ascending order of the keys that `f` gives, across all partitions.
    ///
    /// Ties come in no fixed order. `f` is called more than once for a record, and the RDD is
    /// computed twice, the first time for a sample: persist it if that is costly.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let words = ctx.parallelize(["three", "a", "to"].map(String::from), 2);
    /// assert_eq!(words.sort_by(|word| word.len()).collect()?, ["a", "to", "three"]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by<K: Data + Ord>(&self, f: impl Func + Fn(&T) -> K) -> Self {
        self.sort_by_with(f, true, None)
    }

    /// [`sort_by`](Self::sort_by) in either direction, into at most `partitions` partitions.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// assert_eq!(ctx.parallelize([1, 3, 2], 2).sort_by_with(|n| *n, false, 2).collect()?, [3, 2, 1]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by_with<K: Data + Ord>(
        &self,
        f: impl Func + Fn(&T) -> K,
        ascending: bool,
        partitions: impl Into<Option<usize>>,
    ) -> Self {
        self.sorted("sort_by", Closure::new(f), ascending, partitions.into())
    }

    #[track_caller]
    fn sorted<X: KeyOf<T, Key: Data + Ord>>(
        &self,
        operation: &'static str,
        key: X,
        ascending: bool,
        partitions: Option<usize>,
    ) -> Self {
        self.derive_planned(operation, [], move |this| {
            let partitions = partitions.map_or_else(|| default_count(&[this.erased()]), Ok)?;
            let ranges = Ranges::sample(operation, this, key.clone(), ascending, partitions)?;
            let partitioning = Partitioning::new(ranges.partitioner());
            Ok(Sorted {
                lanes_of_one_key: ranges.lanes_of_one_key(),
                input: Input::Shuffled(this.shuffled(
                    operation,
                    ranges,
                    ShuffleOptions::default(),
                )?),
                sorter: Sorter { key: key.clone(), compare: Natural, ascending },
                partitions: partitioning.num_partitions(),
                partitioner: X::IS_PAIR_KEY.then(|| partitioning.erased()),
                order: Order::Kept,
            })
        })
    }
}

impl<K: Data + Ord, V: Data> Rdd<(K, V)> {
    /// The pairs in the ascending order of their keys, across all partitions, under a
    /// [`RangePartitioner`]. See [`sort_by`](Self::sort_by).
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// assert_eq!(ctx.parallelize([(2, 'b'), (1, 'a')], 2).sort_by_key().collect()?, [(1, 'a'), (2, 'b')]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by_key(&self) -> Self {
        self.sort_by_key_with(true, None)
    }

    /// [`sort_by_key`](Self::sort_by_key) in either direction, into at most `partitions` partitions.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let pairs = ctx.parallelize([(1, 'a'), (2, 'b')], 2);
    /// assert_eq!(pairs.sort_by_key_with(false, None).collect()?, [(2, 'b'), (1, 'a')]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by_key_with(&self, ascending: bool, partitions: impl Into<Option<usize>>) -> Self {
        self.sorted("sort_by_key", PairKey, ascending, partitions.into())
    }

    /// Sorts each partition by key, with no shuffle. Keeps the partitioner.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let pairs = ctx.parallelize([(2, 'b'), (1, 'a'), (0, 'c'), (3, 'd')], 2);
    /// assert_eq!(pairs.sort_within_partitions().keys().collect()?, [1, 2, 0, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn sort_within_partitions(&self) -> Self {
        self.sorted_in_place(Natural, Order::Lost)
    }

    /// Moves each pair to its key's partition, and sorts each partition by key.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let pairs = ctx.parallelize([(2, 'b'), (1, 'a')], 2);
    /// assert_eq!(pairs.repartition_and_sort_within_partitions(1).keys().collect()?, [1, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn repartition_and_sort_within_partitions(&self, partitioner: impl Partitioner<K>) -> Self
    where
        K: Key,
    {
        self.partition_by(partitioner).sort_within_partitions()
    }
}

impl<K: Data, V: Data> Rdd<(K, V)> {
    #[track_caller]
    pub(crate) fn sorted_in_place(&self, compare: impl Compare<K>, order: Order) -> Self {
        self.derive_planned("sort_within_partitions", [], move |this| {
            let Layout { partitions, partitioner, .. } = this.node().layout()?;
            let sorter = Sorter { key: PairKey, compare: compare.clone(), ascending: true };
            Ok(Sorted {
                input: Input::InPlace(this.clone()),
                sorter,
                lanes_of_one_key: Vec::new(),
                partitions,
                partitioner,
                order,
            })
        })
    }
}

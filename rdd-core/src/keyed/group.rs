//! Gathering the values of each key.

use super::divide::{Keys, divide};
use super::placement::{Placement, Sides};
use super::table::Table;
use crate::chunk::heap_of;
use crate::partitioner::{HashUse, Partitioner, Partitioning};
use crate::shuffle::ShuffleOptions;
use crate::spill::{Allowance, Pile, Piles};
use crate::stream::{Records, Stream};
use crate::{Data, Func, Key, Rdd, Result, TaskContext};

/// The values of one key, in no fixed order. Those of a key too large for memory stream from disk.
pub struct Values<V>(Source<V>);

enum Source<V> {
    Memory(std::vec::IntoIter<V>),
    Streamed(Box<Records<V>>),
}

impl<V: 'static> Iterator for Values<V> {
    type Item = V;

    #[inline]
    fn next(&mut self) -> Option<V> {
        match &mut self.0 {
            Source::Memory(values) => values.next(),
            Source::Streamed(values) => values.next(),
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        if let Source::Memory(values) = &self.0 { values.size_hint() } else { (0, None) }
    }

    fn fold<A, F: FnMut(A, V) -> A>(self, start: A, f: F) -> A {
        match self.0 {
            Source::Memory(values) => values.fold(start, f),
            Source::Streamed(values) => values.fold(start, f),
        }
    }
}

/// Numbers keys, while their values wait in flat arrays.
struct Grouper<K> {
    table: Table<K, ()>,
    keys: Keys,
    allowance: Allowance,
    value_bytes: usize,
}

/// Values in the order of their arrival, each with the number of its key.
struct Flat<V> {
    groups: Vec<u32>,
    values: Vec<V>,
}

impl<K: Key> Grouper<K> {
    fn new(keys: Keys, expected: usize, task: &TaskContext) -> Self {
        let allowance = Allowance::new("grouping", 2, task);
        Self { table: Table::new(HashUse::Table, expected), keys, allowance, value_bytes: 0 }
    }

    /// `None` if the pile does not fit.
    fn take<V: Data>(
        &mut self,
        pile: &mut Pile<(K, V)>,
        task: &TaskContext,
    ) -> Result<Option<Flat<V>>> {
        let count = pile.settle(task)?.records as usize;
        // Each value is held twice while it moves from the flat array to its group.
        self.value_bytes += count * (2 * size_of::<V>() + size_of::<u32>());
        if !self.fits() {
            return Ok(None);
        }
        let (mut groups, mut values) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let mut records = pile.read();
        while let Some(batch) = records.next_batch()? {
            let start = values.len();
            if let Some(group) = self.table.position_of_all(&batch) {
                groups.resize(start + batch.len(), group as u32);
                match batch.is_owned() {
                    true => values.extend(batch.into_vec().into_iter().map(|(_, value)| value)),
                    false => values.append(&mut batch.map_ref(|(_, value)| value.clone())),
                }
            } else {
                self.table.absorb(batch, |table, found, value, _| {
                    groups.push(found.unwrap_or_else(|new| table.insert(new, ())) as u32);
                    values.push(value);
                });
            }
            self.value_bytes += heap_of(&values[start..]);
            if !self.fits() {
                return Ok(None);
            }
        }
        Ok(Some(Flat { groups, values }))
    }

    fn fits(&mut self) -> bool {
        /// A key's vector, and the allocator's overhead for it.
        const GROUP_BYTES: usize = 48;
        let bytes = self.value_bytes + self.table.bytes() + self.table.len() * GROUP_BYTES;
        self.allowance.fit_if(self.keys == Keys::Many, bytes)
    }

    /// The values of each key, in vectors that are allocated once, at their final size.
    fn distribute<V>(&self, Flat { groups, values }: Flat<V>) -> Vec<Vec<V>> {
        if self.table.len() == 1 {
            return vec![values];
        }
        let mut sizes = vec![0usize; self.table.len()];
        groups.iter().for_each(|&group| sizes[group as usize] += 1);
        let mut gathered: Vec<Vec<V>> = sizes.into_iter().map(Vec::with_capacity).collect();
        values.into_iter().zip(groups).for_each(|(value, to)| gathered[to as usize].push(value));
        gathered
    }

    fn finish<G: 'static>(self, groups: impl Iterator<Item = G> + 'static) -> Stream<(K, G)> {
        let keys = self.table.entries.into_iter().map(|(key, ())| key);
        self.allowance.held_by(Stream::from_records(keys.zip(groups)))
    }
}

/// Groups each pile into `G`s, which `oversized` makes instead for a key that had to be set apart.
fn group_piles<K: Key, V: Data, G: 'static>(
    piles: Piles<Pile<(K, V)>>,
    task: &TaskContext,
    gathered: impl Fn(Vec<V>) -> G + Copy + 'static,
    oversized: Option<fn(Stream<V>) -> G>,
) -> Stream<(K, G)> {
    let mut last_keys = 0;
    divide(piles, task, move |pile: &mut Pile<(K, V)>, keys, task| {
        if let (Keys::One, Some(oversized)) = (keys, oversized) {
            let key = pile.read().into_iter().next().map(|(key, _)| key);
            let values = oversized(pile.read().map(|(_, value)| value));
            return Ok(Some(Stream::from_records(key.map(|key| (key, values)))));
        }
        let mut grouper = Grouper::new(keys, std::mem::take(&mut last_keys), task);
        let Some(flat) = grouper.take(pile, task)? else { return Ok(None) };
        let groups = grouper.distribute(flat);
        last_keys = groups.len() + groups.len() / 8;
        Ok(Some(grouper.finish(groups.into_iter().map(gathered))))
    })
}

impl<K: Key, V: Data> Rdd<(K, V)> {
    /// All the values of each key, in no fixed order. One key's values must fit in memory; if they
    /// may not, use [`group_by_key_streaming`](Self::group_by_key_streaming).
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let groups = ctx.parallelize([('a', 1), ('b', 2), ('a', 1)], 2).group_by_key();
    /// assert_eq!(groups.sort_by_key().collect()?, [('a', vec![1, 1]), ('b', vec![2])]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn group_by_key(&self) -> Rdd<(K, Vec<V>)> {
        self.grouped(None)
    }

    /// [`group_by_key`](Self::group_by_key) with a partitioner, or a number of partitions.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let groups = ctx.parallelize([('a', 1), ('a', 1)], 2).group_by_key_with(3);
    /// assert_eq!(groups.collect()?, [('a', vec![1, 1])]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn group_by_key_with(&self, partitioner: impl Partitioner<K>) -> Rdd<(K, Vec<V>)> {
        self.grouped(Some(Partitioning::new(partitioner)))
    }

    /// [`group_by_key`](Self::group_by_key) with an iterator for each key, so that a key may have
    /// more values than fit in memory. Consume it in the next step, such as `map_values`.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let groups = ctx.parallelize([('a', 1), ('a', 2)], 2).group_by_key_streaming();
    /// assert_eq!(groups.map_values(|values| values.count()).collect()?, [('a', 2)]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn group_by_key_streaming(&self) -> Rdd<(K, Values<V>)> {
        self.grouped_streaming(None)
    }

    /// [`group_by_key_streaming`](Self::group_by_key_streaming) with a partitioner, or a number of
    /// partitions.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let groups = ctx.parallelize([('a', 1), ('a', 2)], 2).group_by_key_streaming_with(3);
    /// assert_eq!(groups.map_values(|values| values.max()).collect()?, [('a', Some(2))]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn group_by_key_streaming_with(
        &self,
        partitioner: impl Partitioner<K>,
    ) -> Rdd<(K, Values<V>)> {
        self.grouped_streaming(Some(Partitioning::new(partitioner)))
    }

    /// For each key of either RDD, its values here and its values in `other`.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let both = ctx.parallelize([(1, 'a')], 1).cogroup(&ctx.parallelize([(1, 10), (2, 20)], 1));
    /// let expected = [(1, (vec!['a'], vec![10])), (2, (vec![], vec![20]))];
    /// assert_eq!(both.sort_by_key().collect()?, expected);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn cogroup<W: Data>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, Cogroup<V, W>)> {
        self.keyed_with("cogroup", other, None, cogroup_piles)
    }

    /// [`cogroup`](Self::cogroup) with a partitioner, or a number of partitions.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let both = ctx.parallelize([(1, 'a')], 1).cogroup_with(&ctx.parallelize([(1, 10)], 1), 3);
    /// assert_eq!(both.collect()?, [(1, (vec!['a'], vec![10]))]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn cogroup_with<W: Data>(
        &self,
        other: &Rdd<(K, W)>,
        partitioner: impl Partitioner<K>,
    ) -> Rdd<(K, Cogroup<V, W>)> {
        self.keyed_with("cogroup", other, Some(Partitioning::new(partitioner)), cogroup_piles)
    }

    #[track_caller]
    fn grouped(&self, given: Option<Partitioning<K>>) -> Rdd<(K, Vec<V>)> {
        self.grouped_by(given, |(), piles, task| group_piles(piles, task, |values| values, None))
    }

    #[track_caller]
    fn grouped_streaming(&self, given: Option<Partitioning<K>>) -> Rdd<(K, Values<V>)> {
        self.grouped_by(given, |(), piles, task| {
            let gathered = |values: Vec<V>| Values(Source::Memory(values.into_iter()));
            let streamed =
                |values: Stream<V>| Values(Source::Streamed(Box::new(values.into_iter())));
            group_piles(piles, task, gathered, Some(streamed))
        })
    }

    #[track_caller]
    fn grouped_by<G: 'static>(
        &self,
        given: Option<Partitioning<K>>,
        f: impl Func + Fn(&(), Piles<Pile<(K, V)>>, &TaskContext) -> Stream<(K, G)>,
    ) -> Rdd<(K, G)> {
        self.derive_planned("group_by_key", [], move |this| {
            let place = Placement::new("group_by_key", given.as_ref(), &[this.erased()])?;
            let input = place.input(this, ShuffleOptions::default())?;
            Ok(place.operator(input, (), f.clone()))
        })
    }
}

/// The values of one key in each of two RDDs.
type Cogroup<V, W> = (Vec<V>, Vec<W>);

fn cogroup_piles<K: Key, V: Data, W: Data>(
    (): &(),
    piles: Piles<Sides<K, V, W>>,
    task: &TaskContext,
) -> Stream<(K, Cogroup<V, W>)> {
    divide(piles, task, |(left, right): &mut Sides<K, V, W>, keys, task| {
        let mut grouper = Grouper::new(keys, 0, task);
        let Some(left) = grouper.take(left, task)? else { return Ok(None) };
        let Some(right) = grouper.take(right, task)? else { return Ok(None) };
        let (left, right) = (grouper.distribute(left), grouper.distribute(right));
        Ok(Some(grouper.finish(left.into_iter().zip(right))))
    })
}

impl<T: Data> Rdd<T> {
    /// Groups the records by the key that `f` gives for each.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let by_parity = ctx.parallelize([1, 2, 1], 2).group_by(|n| n % 2);
    /// assert_eq!(by_parity.sort_by_key().collect()?, [(0, vec![2]), (1, vec![1, 1])]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn group_by<K: Key>(&self, f: impl Func + Fn(&T) -> K) -> Rdd<(K, Vec<T>)> {
        self.key_by(f).group_by_key()
    }

    /// [`group_by`](Self::group_by) with a partitioner, or a number of partitions.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// assert_eq!(ctx.parallelize([1, 1], 2).group_by_with(3, |n| n % 2).collect()?, [(1, vec![1, 1])]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn group_by_with<K: Key>(
        &self,
        partitioner: impl Partitioner<K>,
        f: impl Func + Fn(&T) -> K,
    ) -> Rdd<(K, Vec<T>)> {
        self.key_by(f).group_by_key_with(partitioner)
    }
}

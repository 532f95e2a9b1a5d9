//! Actions that give a map. They need no shuffle, but all the keys must fit in memory.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::mem::needs_drop;

use crate::job::JobResults;
use crate::keyed::{count_keys, reduce_pairs, without_most_repeats};
use crate::operator::{Closure, Stream};
use crate::{Data, Func, Key, Partitioner, Rdd, Result};

impl<T: 'static> Rdd<T> {
    /// Starts counting, in each partition, the records of each key.
    #[track_caller]
    pub(super) fn start_counting<K: Key>(
        &self,
        action: &'static str,
        key_of: impl Func + Fn(&T) -> &K,
    ) -> Result<JobResults<Vec<(K, u64)>>> {
        self.start_job(action, None, (), move |(), records, _| count_keys(records, &key_of))
    }
}

fn merged<K: Key, V: Data>(
    mut parts: JobResults<Vec<(K, V)>>,
    f: impl Fn(V, V) -> V,
) -> Result<HashMap<K, V>> {
    let pairs = Stream::from_chunks(move |_| parts.next().transpose());
    Ok(into_map(vec![reduce_pairs(pairs, f)?]))
}

/// A key's last value wins.
fn into_map<K: Key, V>(pieces: Vec<Vec<(K, V)>>) -> HashMap<K, V> {
    const CACHED_KEYS: usize = 256 << 10;
    const STRETCHES: usize = 256;
    let count = pieces.iter().map(Vec::len).sum();
    let (mut map, pairs) = (HashMap::with_capacity(count), pieces.into_iter().flatten());
    // Keys that own memory would only trade one cache miss for another.
    if count <= CACHED_KEYS || needs_drop::<K>() {
        map.extend(pairs);
        return map;
    }
    // The low bits of a hash pick its slot, so this fills the map one cached stretch at a time.
    let slots = map.capacity().next_power_of_two();
    let room = || Vec::with_capacity(count / STRETCHES * 9 / 8);
    let mut stretches: Vec<Vec<(K, V)>> = std::iter::repeat_with(room).take(STRETCHES).collect();
    for pair in pairs {
        let slot = map.hasher().hash_one(&pair.0) as usize & (slots - 1);
        stretches[slot >> (slots / STRETCHES).ilog2()].push(pair);
    }
    for (key, value) in stretches.into_iter().flatten() {
        map.insert(key, value);
    }
    map
}

impl<T: Key> Rdd<T> {
    /// How often each record occurs.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let counts = ctx.parallelize(['a', 'b', 'a'], 2).count_by_value()?;
    /// assert_eq!(counts, [('a', 2), ('b', 1)].into());
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn count_by_value(&self) -> Result<HashMap<T, u64>> {
        merged(self.start_counting("count_by_value", |record| record)?, |a, b| a + b)
    }
}

impl<K: Key, V: 'static> Rdd<(K, V)> {
    /// How many pairs each key has.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let counts = ctx.parallelize([('a', 7), ('b', 8), ('a', 9)], 2).count_by_key()?;
    /// assert_eq!(counts, [('a', 2), ('b', 1)].into());
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn count_by_key(&self) -> Result<HashMap<K, u64>> {
        merged(self.start_counting("count_by_key", |(key, _)| key)?, |a, b| a + b)
    }
}

impl<K: Key, V: Data> Rdd<(K, V)> {
    /// Combines each key's values in order with `f`, which must be associative.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let pairs = ctx.parallelize([('a', 1), ('b', 2), ('a', 3)], 2);
    /// assert_eq!(pairs.reduce_by_key_locally(|a, b| a + b)?, [('a', 4), ('b', 2)].into());
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn reduce_by_key_locally(&self, f: impl Func + Fn(V, V) -> V) -> Result<HashMap<K, V>> {
        let f = Closure::new(f);
        let parts = self.start_job("reduce_by_key_locally", None, f.clone(), |f, pairs, _| {
            reduce_pairs(pairs, &**f)
        })?;
        merged(parts, &*f)
    }

    /// All the pairs as a map. Of a key's several values, the last is kept.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let pairs = ctx.parallelize([('a', 1), ('b', 2), ('a', 3)], 2);
    /// assert_eq!(pairs.collect_as_map()?, [('a', 3), ('b', 2)].into());
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn collect_as_map(&self) -> Result<HashMap<K, V>> {
        let parts = self.start_job("collect_as_map", None, (), |(), pairs, task| {
            without_most_repeats(pairs, task).collect_in_pieces()
        })?;
        Ok(into_map(parts.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect()))
    }

    /// The values of one key. With a partitioner it reads only that key's partition.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let pairs = ctx.parallelize([('a', 1), ('b', 2), ('a', 3)], 2);
    /// assert_eq!(pairs.lookup(&'a')?, [1, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn lookup(&self, key: &K) -> Result<Vec<V>> {
        let holder = self.partitioner()?.map(|partitioner| vec![partitioner.partition(key)]);
        self.start_job("lookup", holder, key.clone(), |wanted, pairs, _| {
            let wanted = wanted.clone();
            pairs.filter(move |(key, _)| *key == wanted).map(|(_, value)| value).collect_in_pieces()
        })?
        .concatenated()
    }
}

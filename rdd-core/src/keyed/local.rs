//! Combining by key in one table, for the actions whose result must fit in memory anyway.

use super::aggregator::Reducing;
use super::precombine::precombine;
use super::table::Table;
use crate::operator::Closure;
use crate::partitioner::HashUse;
use crate::shuffle::Digest;
use crate::stream::Stream;
use crate::{Data, Key, Result, TaskContext};

/// How many records have each key.
pub(crate) fn count_keys<T: 'static, K: Key>(
    records: Stream<T>,
    key_of: impl Fn(&T) -> &K,
) -> Result<Vec<(K, u64)>> {
    let mut table = Table::<K, u64>::new(HashUse::Table, 0);
    records.for_each_batch(|batch| {
        let hashes = table.prepare_to_insert(&batch, &key_of);
        for (at, record) in batch.iter().enumerate() {
            match table.find(&hashes, at, key_of(record)) {
                Ok(position) => table.entries[position].1 += 1,
                Err(vacancy) => _ = table.insert((vacancy, key_of(record).clone()), 1),
            }
        }
        Ok(())
    })?;
    Ok(table.entries)
}

/// The values of each key, combined in their order.
pub(crate) fn reduce_pairs<K: Key, V: Data>(
    pairs: Stream<(K, V)>,
    f: impl Fn(V, V) -> V,
) -> Result<Vec<(K, V)>> {
    let mut table = Table::new(HashUse::Table, 0);
    pairs.for_each_batch(|batch| {
        table.absorb(batch, |table, found, value, _| match found {
            Ok(position) => table.update(position, |so_far| f(so_far, value)),
            Err(new) => _ = table.insert(new, value),
        });
        Ok(())
    })?;
    Ok(table.entries)
}

/// Leaves out pairs that a later one of the same key replaces, where they are cheap to find.
pub(crate) fn without_most_repeats<K: Key, V: Data>(
    pairs: Stream<(K, V)>,
    task: &TaskContext,
) -> Stream<(K, V)> {
    precombine(pairs, Reducing(Closure::new(|_: V, later: V| later)), Digest::default(), task)
}

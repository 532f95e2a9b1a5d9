//! Combining by key in one table, for the actions whose result must fit in memory anyway.

use super::table::Table;
use crate::partitioner::HashUse;
use crate::stream::Stream;
use crate::{Data, Key, Result};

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

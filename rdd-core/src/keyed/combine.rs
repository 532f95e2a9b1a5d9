//! Combining all the values of each key.

use std::marker::PhantomData;

use super::Aggregator;
use super::aggregator::Merging;
use super::divide::{Keys, divide};
use super::placement::Placement;
use super::precombine::{Combining, precombine};
use super::table::{Entries, Found, Table};
use crate::partitioner::{HashUse, Partitioning};
use crate::shuffle::{Digest, ShuffleOptions};
use crate::spill::{Allowance, Input, Pile, Piles};
use crate::stream::Stream;
use crate::{Data, Effects, Key, Rdd, Result, TaskContext};

impl<K: Key, V: 'static> Rdd<(K, V)> {
    /// Combines on the map side, and merges the partial results.
    #[track_caller]
    pub(super) fn combined<A: Aggregator<V>>(
        &self,
        operation: &'static str,
        given: Option<Partitioning<K>>,
        options: ShuffleOptions<(K, A::Combined)>,
        aggregator: A,
    ) -> Rdd<(K, A::Combined)> {
        self.derive_planned(operation, [], move |this| {
            let place = Placement::new(operation, given.as_ref(), &[this.erased()])?;
            let aggregator = aggregator.clone();
            let merging = Merging(aggregator.clone(), PhantomData);
            let input = if place.holds(this)? {
                let effects = Effects::default();
                Input::InPlace(this.transform(
                    "combine",
                    effects,
                    aggregator,
                    |a, input, _, task| Ok(precombine(input, a.clone(), Digest::default(), task)),
                ))
            } else {
                let router = Combining { by_key: place.router(), aggregator };
                Input::Shuffled(this.shuffled(operation, router, options.clone())?)
            };
            Ok(place.operator(input, merging, combine_piles))
        })
    }
}

pub(super) fn combine_piles<K: Key, V: Data, A: Aggregator<V>>(
    aggregator: &A,
    piles: Piles<Pile<(K, V)>>,
    task: &TaskContext,
) -> Stream<(K, A::Combined)> {
    // Lanes are alike, so the last one says how large a table to start with.
    let (aggregator, mut last_keys) = (aggregator.clone(), 0);
    divide(piles, task, move |pile: &mut Pile<(K, V)>, keys, task| {
        let records = pile.settle(task)?.records;
        let table = Table::new(HashUse::Table, (last_keys + last_keys / 8).min(records as usize));
        let mut allowance = Allowance::new("combining", 2, task);
        let entries = combine(table, pile.read(), keys, &aggregator, &mut allowance)?;
        last_keys = entries.as_ref().map_or(0, Vec::len);
        Ok(entries.map(|entries| allowance.held_by(Stream::from_vec(entries))))
    })
}

fn combine<K: Key, V: Data, A: Aggregator<V>>(
    mut table: Table<K, A::Combined>,
    mut records: Stream<(K, V)>,
    keys: Keys,
    aggregator: &A,
    allowance: &mut Allowance,
) -> Result<Option<Entries<K, A::Combined>>> {
    let take = |table: &mut Table<K, A::Combined>, found: Found<K>, value, _| match found {
        Ok(position) => table.update(position, |old| aggregator.add(old, value)),
        Err(new) => _ = table.insert(new, aggregator.create(value)),
    };
    while let Some(batch) = table.absorb_fed(&mut records, usize::MAX, take)? {
        table.absorb(batch, take);
        if !allowance.fit_if(keys == Keys::Many, table.bytes()) {
            return Ok(None);
        }
    }
    Ok(Some(table.entries))
}

//! Sorting one pile: in memory if it fits, and else in runs on disk that are then merged.

use std::borrow::Borrow;
use std::collections::VecDeque;
use std::mem::needs_drop;
use std::sync::Arc;

use super::order::{Compare, KeyOf, Sorter};
use super::rank;
use crate::chunk::{Chunk, heap_of};
use crate::prefetch::prefetch_whole;
use crate::spill::{Allowance, Pile, Piler};
use crate::stream::{Records, Stream};
use crate::{Data, Result, TaskContext};

pub(super) fn sort<T: Data, X: KeyOf<T>, C: Compare<X::Key>>(
    mut pile: Pile<T>,
    sorter: &Sorter<X, C>,
    task: &TaskContext,
) -> Result<Stream<T>> {
    let mut allowance = Allowance::new("sorting", 2, task);
    let (mut chunks, mut bytes, mut largest) = (Vec::new(), 0, 0);
    let mut runs = VecDeque::new();
    for block in pile.blocks() {
        task.check()?;
        let chunk = Chunk::<T>::open(block?)?;
        // A key that is made from its record may be about as large on the heap.
        let key_heap =
            if X::IS_PAIR_KEY || !needs_drop::<X::Key>() { 0 } else { heap_of(&chunk.records) };
        let entries =
            chunk.records.len() * (size_of::<(X::Key, Place)>() + size_of::<(u64, Place)>());
        bytes += chunk.size + entries + key_heap;
        largest = largest.max(chunk.size);
        chunks.push(chunk);
        if !allowance.fit(bytes) {
            runs.push_back(Piler::spill(in_memory(std::mem::take(&mut chunks), sorter), task)?);
            bytes = 0;
        }
    }
    let last = in_memory(chunks, sorter);
    if runs.is_empty() {
        return Ok(allowance.held_by(last));
    }
    runs.push_back(Piler::spill(last, task)?);

    // Each open run holds a block, both encoded and decoded.
    let per_run = 2 * largest.max(32 << 10);
    let most_open = (task.memory().share() / 2 / per_run).clamp(2, 128);
    allowance.force(most_open.min(runs.len()) * per_run);
    while runs.len() > most_open {
        let merged = merge(runs.drain(..most_open), sorter);
        runs.push_back(Piler::spill(merged, task)?);
    }
    Ok(allowance.held_by(merge(runs.into_iter(), sorter)))
}

/// Which chunk a record is in, and where.
type Place = (u32, u32);

fn in_memory<T: Data, X: KeyOf<T>, C: Compare<X::Key>>(
    chunks: Vec<Arc<Chunk<T>>>,
    sorter: &Sorter<X, C>,
) -> Stream<T> {
    let records = chunks.iter().flat_map(|chunk| &chunk.records);
    if records.is_sorted_by(|earlier, later| !sorter.precedes(*later, *earlier)) {
        let mut chunks = chunks.into_iter();
        return Stream::concat(move || {
            Ok(chunks.next().map(|chunk| Stream::from_chunk(chunk, None)))
        });
    }
    // A record that owns memory is cheaper to move about than to clone afterwards.
    let small_record = if needs_drop::<T>() { 128 } else { 32 };
    let Sorter { key, compare, ascending } = sorter;
    let count = chunks.iter().map(|chunk| chunk.records.len()).sum();
    if X::IS_PAIR_KEY && size_of::<T>() <= small_record {
        let mut records = Vec::with_capacity(count);
        for chunk in chunks {
            match Arc::try_unwrap(chunk) {
                Ok(mut own) => records.append(&mut own.records),
                Err(shared) => records.extend_from_slice(&shared.records),
            }
        }
        records.sort_unstable_by(|a, b| compare.compare(key.key(a).borrow(), key.key(b).borrow()));
        if !ascending {
            records.reverse();
        }
        return Stream::from_vec(records);
    }
    by_places(chunks, count, sorter)
}

/// Leaves the records where they are, and moves each once, as it is handed on.
fn by_places<T: Data, X: KeyOf<T>, C: Compare<X::Key>>(
    chunks: Vec<Arc<Chunk<T>>>,
    count: usize,
    Sorter { key, compare, ascending }: &Sorter<X, C>,
) -> Stream<T> {
    let mut entries = Vec::with_capacity(count);
    for (number, chunk) in (0..).zip(&chunks) {
        let records = chunk.records.iter().zip(0..);
        entries.extend(records.map(|(record, at)| (key.key(record), (number, at))));
    }
    let order = |(a, _): &(_, Place), (b, _): &(_, Place)| {
        compare.compare(Borrow::borrow(a), Borrow::borrow(b))
    };
    let rank = |(key, _): &(_, Place)| compare.rank(Borrow::borrow(key));
    let mut places: Vec<Place> = if entries.first().and_then(rank).is_some() {
        let rank = |entry: &_| rank(entry).unwrap_or_default();
        rank::ascending(&entries, rank, order).map(|at| entries[at].1).collect()
    } else {
        entries.sort_unstable_by(order);
        entries.iter().map(|&(_, place)| place).collect()
    };
    drop(entries);
    if !ascending {
        places.reverse();
    }
    let mut done = 0;
    Stream::from_fn(move |limit| {
        let next = &places[done..places.len().min(done + limit)];
        done += next.len();
        let record = |&(chunk, at): &Place| &chunks[chunk as usize].records[at as usize];
        next.iter().for_each(|place| prefetch_whole(record(place)));
        Ok((!next.is_empty()).then(|| next.iter().map(|place| record(place).clone()).collect()))
    })
}

fn merge<T: Data, X: KeyOf<T>, C: Compare<X::Key>>(
    runs: impl Iterator<Item = Pile<T>>,
    sorter: &Sorter<X, C>,
) -> Stream<T> {
    let mut runs: Vec<Records<T>> = runs.map(|mut run| run.read().into_iter()).collect();
    let sorter = sorter.clone();
    // The next record of each run, with the one that comes first at the end.
    let mut heads: Vec<(T, usize)> = Vec::new();
    let mut advance = move |heads: &mut Vec<(T, usize)>, run: usize| {
        if let Some(record) = runs.get_mut(run)?.next() {
            let at = heads.partition_point(|(head, _)| !sorter.precedes(head, &record));
            heads.insert(at, (record, run));
        }
        Some(())
    };
    (0..).map_while(|run| advance(&mut heads, run)).count();
    Stream::from_records(std::iter::from_fn(move || {
        let (record, run) = heads.pop()?;
        advance(&mut heads, run);
        Some(record)
    }))
}

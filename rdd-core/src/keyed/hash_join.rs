//! Joining two piles: build a table of the smaller, and stream the other past it.

use std::marker::PhantomData;

use super::divide::{Keys, divide};
use super::placement::Sides;
use super::table::{Table, first};
use crate::chunk::heap_of;
use crate::partitioner::HashUse;
use crate::prefetch::prefetch;
use crate::shuffle::Extent;
use crate::spill::{Allowance, Pile, Piles};
use crate::stream::{Outlet, Stream};
use crate::{Data, Key, Result, TaskContext};

/// Which rows a join of left values `V` and right values `W` makes, and what they look like.
pub(super) trait JoinKind<V, W>: 'static {
    type Row: 'static;
    const MATCHED: bool;
    const UNMATCHED_LEFT: bool;
    const UNMATCHED_RIGHT: bool;

    /// Only called for the rows that are asked for above.
    fn row(left: Option<V>, right: Option<W>) -> Option<Self::Row>;
}

type Rows<K, Row> = Stream<(K, Row)>;

/// The same join with its sides exchanged.
struct Flipped<J>(PhantomData<J>);

impl<V, W, J: JoinKind<V, W>> JoinKind<W, V> for Flipped<J> {
    type Row = J::Row;
    const MATCHED: bool = J::MATCHED;
    const UNMATCHED_LEFT: bool = J::UNMATCHED_RIGHT;
    const UNMATCHED_RIGHT: bool = J::UNMATCHED_LEFT;

    #[inline]
    fn row(left: Option<W>, right: Option<V>) -> Option<J::Row> {
        J::row(right, left)
    }
}

pub(super) fn join_piles<J: JoinKind<V, W>, K: Key, V: Data, W: Data>(
    (): &(),
    piles: Piles<Sides<K, V, W>>,
    task: &TaskContext,
) -> Stream<(K, J::Row)> {
    divide(piles, task, |(left, right): &mut Sides<K, V, W>, keys, task| {
        if left.extent().is_none() {
            let other = right.settle(task)?;
            left.settle_if_within(worth_looking_for(other, task), task)?;
        } else {
            right.settle_if_within(worth_looking_for(left.settle(task)?, task), task)?;
        }
        // A side that is still unread streams past the other without ever being held.
        let bytes = |extent: Option<Extent>| extent.map_or(u64::MAX, |extent| extent.bytes);
        if bytes(left.extent()) < bytes(right.extent()) {
            build_right::<Flipped<J>, K, W, V>(right, left, keys, task)
        } else {
            build_right::<J, K, V, W>(left, right, keys, task)
        }
    })
}

/// How much of an unread side to hold, in the hope that it ends and makes a better table than `other`.
fn worth_looking_for(other: Extent, task: &TaskContext) -> u64 {
    const CHEAP_TABLE_BYTES: u64 = 4 << 20;
    let affordable = task.memory().share() as u64 / 8;
    if other.bytes > CHEAP_TABLE_BYTES.min(affordable) {
        affordable.min(other.bytes / 2)
    } else {
        0
    }
}

/// `None`, with `left` untouched, if `right` does not fit and can be split.
fn build_right<J: JoinKind<V, W>, K: Key, V: Data, W: Data>(
    left: &mut Pile<(K, V)>,
    right: &mut Pile<(K, W)>,
    keys: Keys,
    task: &TaskContext,
) -> Result<Option<Rows<K, J::Row>>> {
    let extent = right.settle(task)?;
    let allowance = Allowance::new("join table", 2, task);
    if keys == Keys::Many && !allowance.could_fit(extent.bytes) {
        return Ok(None);
    }
    let expected = if keys == Keys::Many { extent.records as usize } else { 0 };
    let mut unbuilt = right.read();
    let (built, whole) = Built::of(&mut unbuilt, expected, allowance)?;
    if whole {
        return Ok(Some(Probe::<J, K, V, W>::rows(built, left.read())));
    }
    if keys == Keys::Many {
        return Ok(None);
    }
    // One key, too large on both sides. Every record has a match, so the left can simply go past
    // each part of the right in turn.
    if !J::MATCHED {
        return Ok(Some(Stream::empty()));
    }
    let mut left = std::mem::replace(left, Pile::Unread(Stream::empty()));
    let (mut first, task) = (Some(built), task.clone());
    Ok(Some(Stream::concat(move || {
        let part = match first.take() {
            Some(part) => part,
            None => Built::of(&mut unbuilt, 0, Allowance::new("join table", 2, &task))?.0,
        };
        let more = !part.values.is_empty();
        Ok(more.then(|| Probe::<J, K, V, W>::rows(part, left.read())))
    })))
}

/// Ends a chain of values.
const END: u32 = u32::MAX;

struct Built<K, W> {
    /// For each key, the first of its values.
    table: Table<K, u32>,
    /// Each with the next of the same key.
    values: Vec<(W, u32)>,
    allowance: Allowance,
}

impl<K: Key, W: Data> Built<K, W> {
    /// Takes as many records as fit, and says whether that was all of them.
    fn of(
        records: &mut Stream<(K, W)>,
        expected: usize,
        allowance: Allowance,
    ) -> Result<(Self, bool)> {
        /// Keys may repeat, so a large table is left to grow.
        const MOST_EXPECTED: usize = 1 << 16;
        let expected = expected.min(MOST_EXPECTED);
        let table = Table::new(HashUse::Table, expected);
        let mut built = Self { table, values: Vec::with_capacity(expected), allowance };
        let mut value_heap = 0;
        while let Some(batch) = records.next_batch()? {
            let Self { table, values, allowance } = &mut built;
            let start = values.len();
            table.absorb(batch, |table, found, value, _| {
                let at = found.unwrap_or_else(|new| table.insert(new, END));
                let next = std::mem::replace(&mut table.entries[at].1, values.len() as u32);
                values.push((value, next));
            });
            value_heap += heap_of(&values[start..]);
            let value_bytes = values.capacity() * size_of::<(W, u32)>() + value_heap;
            let bytes = table.bytes() + value_bytes;
            if values.len() > END as usize / 2 || (!values.is_empty() && !allowance.fit(bytes)) {
                allowance.force(bytes);
                return Ok((built, false));
            }
        }
        Ok((built, true))
    }
}

/// The rows of a join. It resumes anywhere, since one record may match any number of others.
struct Probe<J, K, V, W> {
    built: Built<K, W>,
    left: Stream<(K, V)>,
    /// Left records that have rows to come, each with its next match.
    pending: std::iter::Zip<std::vec::IntoIter<(K, V)>, std::vec::IntoIter<u32>>,
    unfinished: Option<((K, V), u32)>,
    /// By the position of a key. Empty unless unmatched right values are wanted.
    matched: Vec<bool>,
    kind: PhantomData<J>,
}

impl<J: JoinKind<V, W>, K: Key, V: Data, W: Data> Probe<J, K, V, W> {
    fn rows(built: Built<K, W>, left: Stream<(K, V)>) -> Rows<K, J::Row> {
        let matched = vec![false; if J::UNMATCHED_RIGHT { built.table.len() } else { 0 }];
        let pending = Vec::new().into_iter().zip(Vec::new());
        let mut probe = Self { built, left, pending, unfinished: None, matched, kind: PhantomData };
        Stream::from_feed(move |limit, outlet| {
            let mut room = limit;
            if probe.unfinished.is_none() && !probe.look_up(outlet, &mut room)? {
                probe.unmatched_right_rows(outlet, &mut room);
                return Ok(room < limit);
            }
            let Self { built, pending, unfinished, .. } = &mut probe;
            let (mut next, mut room) = (unfinished.take().or_else(|| pending.next()), room);
            while let Some(left) = next {
                if let rest @ Some(_) = Self::rows_of(left, &built.values, outlet, &mut room) {
                    *unfinished = rest;
                    break;
                }
                next = pending.next();
            }
            Ok(true)
        })
    }

    /// Looks up the next records, and keeps those that have rows to come. False at the end.
    fn look_up(&mut self, outlet: &mut Outlet<(K, J::Row)>, room: &mut usize) -> Result<bool> {
        let Self { built, left, unfinished, matched, .. } = self;
        // Whether a record makes rows, and its first match.
        let mut note = |found: Option<usize>| {
            if let (true, Some(position)) = (J::UNMATCHED_RIGHT, found) {
                matched[position] = true;
            }
            let keep = if found.is_some() { J::MATCHED } else { J::UNMATCHED_LEFT };
            (keep, found.map_or(END, |position| built.table.entries[position].1))
        };
        let limit = left.next_limit()?.min(*room);
        let batch = match built.table.is_large() {
            true => left.pull(limit)?,
            false => left.feed_while(limit, |record| {
                if let (true, first) = note(built.table.find_one(&record.0).ok()) {
                    *unfinished = Self::rows_of((record, first), &built.values, outlet, room);
                }
                unfinished.is_none()
            })?,
        };
        let Some(mut batch) = batch else { return Ok(false) };
        let hashes = built.table.prepare(&batch, first);
        let (mut firsts, mut seen, mut kept) = (vec![END; batch.len()], 0, 0);
        batch.retain(|(key, _)| {
            let keep;
            (keep, firsts[kept]) = note(built.table.find(&hashes, seen, key).ok());
            (seen, kept) = (seen + 1, kept + usize::from(keep));
            keep
        });
        let values = built.values.as_ptr();
        firsts[..kept].iter().for_each(|&first| prefetch(values.wrapping_add(first as usize)));
        self.pending = batch.into_vec().into_iter().zip(firsts);
        Ok(true)
    }

    /// Pushes the rows of a left record from its match `at` on, and gives it back if they do not fit.
    #[inline(always)]
    fn rows_of(
        ((key, left), mut at): ((K, V), u32),
        values: &[(W, u32)],
        outlet: &mut Outlet<(K, J::Row)>,
        room: &mut usize,
    ) -> Option<((K, V), u32)> {
        let mut push = |key, left, right| {
            if let Some(row) = J::row(Some(left), right) {
                outlet.push((key, row));
            }
        };
        while let Some(less) = room.checked_sub(1) {
            *room = less;
            match values.get(at as usize) {
                Some((right, after)) if *after != END => {
                    push(key.clone(), left.clone(), Some(right.clone()));
                    at = *after;
                }
                // The last match takes the left record itself, so most are never cloned.
                last => {
                    push(key, left, last.map(|(right, _)| right.clone()));
                    return None;
                }
            }
        }
        Some(((key, left), at))
    }

    /// Works back from the last key.
    fn unmatched_right_rows(&mut self, outlet: &mut Outlet<(K, J::Row)>, room: &mut usize) {
        let Built { table, values, .. } = &mut self.built;
        while *room > 0
            && let Some(&matched) = self.matched.last()
        {
            let (key, at) = &mut table.entries[self.matched.len() - 1];
            match values.get(*at as usize).filter(|_| !matched) {
                Some((right, after)) => {
                    if let Some(row) = J::row(None, Some(right.clone())) {
                        outlet.push((key.clone(), row));
                    }
                    (*at, *room) = (*after, *room - 1);
                }
                None => _ = self.matched.pop(),
            }
        }
    }
}

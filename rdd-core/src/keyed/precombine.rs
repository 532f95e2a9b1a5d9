//! Combining on the map side, for as long as it pays (SHF-08).

use std::mem::needs_drop;
use std::vec::IntoIter;

use serde::{Deserialize, Serialize};

use super::Aggregator;
use super::short_text::{ShortText, may_be_text};
use super::table::{Found, Table};
use crate::partitioner::HashUse;
use crate::shuffle::{ByKey, Digest, Lanes, Router};
use crate::spill::Allowance;
use crate::stream::{Batch, Outlet, Source, Stream, gather_offer};
use crate::{Data, Key, Result, State, TaskContext};

/// The table is judged after each so many records.
const WINDOW: usize = 16 << 10;
/// A table with fewer keys than this is so cheap that it is kept however little it catches.
const CHEAP_KEYS: usize = 48 << 10;
/// After giving up, it lets this many times as many records pass as it tried, and tries again.
const BACK_OFF: usize = 64;
/// How many keys decide whether to pack keys.
const KEYS_TRIED: usize = 1024;

#[derive(Serialize, Deserialize)]
#[serde(bound = "K: 'static, A: State")]
pub(super) struct Combining<K, A> {
    pub(super) by_key: ByKey<K>,
    pub(super) aggregator: A,
}

impl<K: Key, V: 'static, A: Aggregator<V>> Router<(K, V)> for Combining<K, A> {
    type Record = (K, A::Combined);

    fn lanes(&self) -> Lanes {
        self.by_key.lanes
    }

    fn prepare(
        &self,
        input: Stream<(K, V)>,
        digest: &Digest,
        task: &TaskContext,
    ) -> Stream<Self::Record> {
        precombine(input, self.aggregator.clone(), digest.clone(), task)
    }

    fn route(
        &self,
        records: &[Self::Record],
        digest: &Digest,
        _: usize,
        lanes: &mut Vec<u32>,
    ) -> Result<()> {
        self.by_key.lanes_of(records, digest, lanes)
    }
}

/// Partial results for the keys of `input`. A key may come out more than once. Each record that
/// is absorbed into another is added to `digest`, as routing it would have.
pub(super) fn precombine<K: Key, V: 'static, A: Aggregator<V>>(
    input: Stream<(K, V)>,
    aggregator: A,
    digest: Digest,
    task: &TaskContext,
) -> Stream<(K, A::Combined)> {
    Stream::new(Precombiner {
        input,
        aggregator,
        digest,
        allowance: Allowance::new("map-side combining", 4, task),
        to_pass: 0,
        last_keys: (0, 0),
        packs: None,
        unsent_plain: IntoIter::default(),
        unsent_short: IntoIter::default(),
    })
}

type Partial<K, V, A> = (K, <A as Aggregator<V>>::Combined);

struct Precombiner<K, V, A: Aggregator<V>> {
    input: Stream<(K, V)>,
    aggregator: A,
    digest: Digest,
    allowance: Allowance,
    /// How many more records go by uncombined.
    to_pass: usize,
    /// How many keys the last tables held when they were full. The next start that large.
    last_keys: (usize, usize),
    /// Whether keys are packed if they can be, once that is decided.
    packs: Option<bool>,
    /// What is left of the last tables. The plain one has a key's earlier values, and goes first.
    unsent_plain: IntoIter<(K, A::Combined)>,
    unsent_short: IntoIter<(ShortText, (A::Combined, u64))>,
}

struct Tables<K, C> {
    plain: Table<K, C>,
    /// With the number of records that were absorbed into each.
    short: Table<ShortText, (C, u64)>,
}

impl<K: Key, C: Data> Tables<K, C> {
    fn len(&self) -> usize {
        self.plain.len() + self.short.len()
    }

    /// How much memory they will take after `more` new keys.
    fn bytes_after(&mut self, more: usize) -> usize {
        let plain = self.plain.bytes() + self.plain.growth(more);
        if self.short.len() == 0 {
            return plain;
        }
        plain + self.short.bytes() + self.short.growth(more)
    }
}

impl<K: Key, V: 'static, A: Aggregator<V>> Source<Partial<K, V, A>> for Precombiner<K, V, A> {
    fn pull(&mut self, limit: usize) -> Result<Option<Batch<'_, Partial<K, V, A>>>> {
        gather_offer(self, limit)
    }

    fn offer(
        &mut self,
        limit: usize,
        outlet: &mut Outlet<Partial<K, V, A>>,
    ) -> Result<Option<Batch<'_, Partial<K, V, A>>>> {
        if self.unsent_plain.len() + self.unsent_short.len() == 0 {
            (self.unsent_plain, self.unsent_short) = Default::default();
            if self.to_pass > 0 {
                return self.pass(limit, outlet);
            }
            let tables = self.fill_tables()?;
            if tables.len() == 0 {
                return Ok(None);
            }
            self.unsent_plain = tables.plain.entries.into_iter();
            self.unsent_short = tables.short.entries.into_iter();
        }
        if const { may_be_text::<K>() } && self.unsent_plain.len() == 0 {
            unpack(self.unsent_short.by_ref().take(limit), &self.digest, outlet);
        }
        Ok(Some(self.unsent_plain.by_ref().take(limit).collect::<Vec<_>>().into()))
    }
}

impl<K: Key, V: 'static, A: Aggregator<V>> Precombiner<K, V, A> {
    fn pass(
        &mut self,
        limit: usize,
        outlet: &mut Outlet<Partial<K, V, A>>,
    ) -> Result<Option<Batch<'_, Partial<K, V, A>>>> {
        let Self { input, aggregator, allowance, to_pass, .. } = self;
        allowance.force(0);
        let create = |(key, value)| (key, aggregator.create(value));
        let batch = input.feed_while(limit, |record| {
            outlet.push(create(record));
            *to_pass = to_pass.saturating_sub(1);
            true
        })?;
        let Some(batch) = batch else { return Ok(None) };
        *to_pass = to_pass.saturating_sub(batch.len());
        Ok(Some(batch.into_vec().into_iter().map(create).collect::<Vec<_>>().into()))
    }

    /// They are empty only at the end.
    fn fill_tables(&mut self) -> Result<Tables<K, A::Combined>> {
        let (plain, short) = std::mem::take(&mut self.last_keys);
        let mut tables = Tables {
            plain: Table::new(HashUse::Routing, plain),
            short: Table::new(HashUse::Table, short),
        };
        let (mut records, mut judged_records, mut judged_keys) = (0, 0, 0);
        while let Some(count) = self.absorb(&mut tables)? {
            records += count;
            let keys = tables.len();
            let full = keys > 0 && !self.allowance.fit(tables.bytes_after(count));
            if full || records - judged_records >= WINDOW {
                let (new_keys, seen) = (keys - judged_keys, records - judged_records);
                let pays = new_keys * 5 <= seen * 2;
                // So few repeats, of so many keys, foretell far more keys than are cheap.
                let hopeless = judged_keys > CHEAP_KEYS / 4 && new_keys * 4 > seen * 3;
                if !pays && (full || hopeless || keys > CHEAP_KEYS) {
                    self.to_pass = records.saturating_mul(BACK_OFF);
                    break;
                }
                (judged_records, judged_keys) = (records, keys);
                // Values that own memory are best freed singly, as a small table does.
                if const { may_be_text::<K>() }
                    && self.packs.is_none()
                    && (!needs_drop::<V>() || tables.plain.is_large())
                {
                    let tried = &tables.plain.entries[..keys.min(KEYS_TRIED)];
                    let short = tried.iter().filter(|(key, _)| ShortText::of(key).is_some());
                    self.packs = Some(short.count() * 2 > tried.len());
                }
            }
            if full {
                self.last_keys = (tables.plain.len(), tables.short.len());
                break;
            }
        }
        Ok(tables)
    }

    /// Takes in some more records, and says how many. `None` at the end.
    fn absorb(&mut self, tables: &mut Tables<K, A::Combined>) -> Result<Option<usize>> {
        let (aggregator, keys_before) = (&self.aggregator, tables.plain.len());
        let Tables { plain, short } = tables;
        // The number of repeats and the sum of their hashes. The batch's can stay in registers.
        let (mut single, mut batched, mut packed) = ((0, 0), (0, 0), 0);
        let limit = plain.batch_limit();
        let batch = if const { may_be_text::<K>() } && self.packs == Some(true) {
            let limit = limit.min(short.batch_limit()).min(self.input.next_limit()?);
            let (mut shorts, mut others) = (Vec::with_capacity(limit), Vec::new());
            let has_more = self.input.feed(limit, |(key, value)| match ShortText::of(&key) {
                Some(short) => shorts.push((short, value)),
                None => others.push((key, value)),
            })?;
            packed = shorts.len();
            short.absorb_owned(shorts.into(), |table, found, value, _| match found {
                Ok(at) => table.update(at, |(so_far, n)| (aggregator.add(so_far, value), n + 1)),
                Err(new) => _ = table.insert(new, (aggregator.create(value), 0)),
            });
            has_more.then(|| others.into())
        } else {
            plain.absorb_fed(&mut self.input, limit, adding(aggregator, &mut single))?
        };
        let Some(batch) = batch else { return Ok(None) };
        plain.absorb_owned(batch, adding(aggregator, &mut batched));
        let repeats = single.0 + batched.0;
        self.digest.add(repeats, single.1.wrapping_add(batched.1));
        Ok(Some(packed + repeats + plain.len() - keys_before))
    }
}

/// Gives entries their keys back, and adds the records that they absorbed to `digest`.
fn unpack<K: Key, C>(
    entries: impl Iterator<Item = (ShortText, (C, u64))>,
    digest: &Digest,
    outlet: &mut Outlet<(K, C)>,
) {
    for (short, (combined, repeats)) in entries {
        let key = short.unpack::<K>();
        digest.add(repeats as usize, HashUse::Routing.hash(&key).wrapping_mul(repeats));
        outlet.push((key, combined));
    }
}

fn adding<K: Key, V, A: Aggregator<V>>(
    aggregator: &A,
    (repeats, hashes): &mut (usize, u64),
) -> impl FnMut(&mut Table<K, A::Combined>, Found<K>, V, u64) {
    #[inline(always)]
    move |table, found, value, hash| match found {
        Ok(position) => {
            (*repeats, *hashes) = (*repeats + 1, hashes.wrapping_add(hash));
            table.update(position, |combined| aggregator.add(combined, value));
        }
        Err(new) => _ = table.insert(new, aggregator.create(value)),
    }
}

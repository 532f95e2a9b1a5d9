//! The partial results of a map task: a plain table, and one for keys that are packed.

use std::vec::IntoIter;

use super::Aggregator;
use super::short_text::{ShortText, may_be_text};
use super::table::{Found, Table};
use crate::partitioner::HashUse;
use crate::shuffle::Digest;
use crate::stream::{Outlet, Stream};
use crate::{Data, Key, Result};

/// How many keys decide whether to pack keys.
const KEYS_TRIED: usize = 1024;

/// What earlier records have shown about the tables that the later ones need.
#[derive(Default)]
pub(super) struct TablePlan {
    /// How many plain and packed keys the next tables start with room for.
    keys: (usize, usize),
    /// Whether keys are packed if they can be, once that is decided.
    packs: Option<bool>,
}

impl TablePlan {
    pub(super) fn expect_as_many<K: Key, C>(&mut self, full: &Partials<K, C>) {
        self.keys = (full.plain.len(), full.short.len());
    }

    /// Values that own memory are best freed singly, so they wait for as long as the table is small.
    pub(super) fn consider_packing<K: Key, C>(&mut self, seen: &Partials<K, C>, values_own: bool) {
        let plain = &seen.plain;
        if const { may_be_text::<K>() } && self.packs.is_none() && (!values_own || plain.is_large())
        {
            let tried = &plain.entries[..plain.len().min(KEYS_TRIED)];
            let short = tried.iter().filter(|(key, _)| ShortText::of(key).is_some());
            self.packs = Some(short.count() * 2 > tried.len());
        }
    }
}

pub(super) struct Partials<K, C> {
    plain: Table<K, C>,
    /// With the number of records that were absorbed into each.
    short: Table<ShortText, (C, u64)>,
}

impl<K: Key, C: Data> Partials<K, C> {
    pub(super) fn new(plan: &mut TablePlan) -> Self {
        let (plain, short) = std::mem::take(&mut plan.keys);
        let plain = Table::new(HashUse::Routing, plain);
        Self { plain, short: Table::new(HashUse::Table, short) }
    }

    pub(super) fn len(&self) -> usize {
        self.plain.len() + self.short.len()
    }

    /// How much memory they will take after `more` new keys.
    pub(super) fn bytes_after(&mut self, more: usize) -> usize {
        let plain = self.plain.bytes() + self.plain.growth(more);
        if self.short.len() == 0 {
            return plain;
        }
        plain + self.short.bytes() + self.short.growth(more)
    }

    /// Takes in some more records, and says how many. `None` at the end.
    pub(super) fn absorb<V: 'static, A: Aggregator<V, Combined = C>>(
        &mut self,
        input: &mut Stream<(K, V)>,
        aggregator: &A,
        plan: &TablePlan,
        digest: &Digest,
    ) -> Result<Option<usize>> {
        let Self { plain, short } = self;
        // The number of repeats and the sum of their hashes. The batch's can stay in registers.
        let (mut single, mut batched, mut packed) = ((0, 0), (0, 0), 0);
        let (limit, keys_before) = (plain.batch_limit(), plain.len());
        let batch = if const { may_be_text::<K>() } && plan.packs == Some(true) {
            let limit = limit.min(short.batch_limit()).min(input.next_limit()?);
            let (mut shorts, mut others) = (Vec::with_capacity(limit), Vec::new());
            let has_more = input.feed(limit, |(key, value)| match ShortText::of(&key) {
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
            plain.absorb_fed(input, limit, adding(aggregator, &mut single))?
        };
        let Some(batch) = batch else { return Ok(None) };
        if let Some(position) = plain.position_of_all(&batch) {
            let (count, hash) = (batch.len(), HashUse::Routing.hash(&plain.entries[position].0));
            batched = (count, hash.wrapping_mul(count as u64));
            plain.fold_into(position, batch, |so_far, value| aggregator.add(so_far, value));
        } else {
            plain.absorb_owned(batch, adding(aggregator, &mut batched));
        }
        let repeats = single.0 + batched.0;
        digest.add(repeats, single.1.wrapping_add(batched.1));
        Ok(Some(packed + repeats + plain.len() - keys_before))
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

/// What is left of [`Partials`] that are being handed on.
pub(super) struct Unsent<K, C> {
    /// It has a key's earlier values, and goes first.
    plain: IntoIter<(K, C)>,
    short: IntoIter<(ShortText, (C, u64))>,
}

impl<K, C> Default for Unsent<K, C> {
    fn default() -> Self {
        Self { plain: IntoIter::default(), short: IntoIter::default() }
    }
}

impl<K, C> From<Partials<K, C>> for Unsent<K, C> {
    fn from(Partials { plain, short }: Partials<K, C>) -> Self {
        Self { plain: plain.entries.into_iter(), short: short.entries.into_iter() }
    }
}

impl<K: Key, C> Unsent<K, C> {
    pub(super) fn is_empty(&self) -> bool {
        self.plain.len() + self.short.len() == 0
    }

    /// At most `limit` more. Packed entries get their keys back and go to `outlet`, and only then
    /// are the records that they absorbed added to `digest`.
    pub(super) fn offer(
        &mut self,
        limit: usize,
        digest: &Digest,
        outlet: &mut Outlet<(K, C)>,
    ) -> Vec<(K, C)> {
        if const { may_be_text::<K>() } && self.plain.len() == 0 {
            for (short, (combined, repeats)) in self.short.by_ref().take(limit) {
                let key = short.unpack::<K>();
                digest.add(repeats as usize, HashUse::Routing.hash(&key).wrapping_mul(repeats));
                outlet.push((key, combined));
            }
        }
        self.plain.by_ref().take(limit).collect()
    }
}

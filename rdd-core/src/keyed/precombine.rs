//! Combining on the map side, for as long as it pays (SHF-08).

use std::mem::needs_drop;

use serde::{Deserialize, Serialize};

use super::Aggregator;
use super::partials::{Partials, TablePlan, Unsent};
use crate::shuffle::{ByKey, Digest, Lanes, Router};
use crate::spill::Allowance;
use crate::stream::{Batch, Outlet, Source, Stream, gather_offer};
use crate::{Key, Result, State, TaskContext};

/// The table is judged after each so many records.
const WINDOW: usize = 16 << 10;
/// A table with fewer keys than this is so cheap that it is kept however little it catches.
const CHEAP_KEYS: usize = 48 << 10;
/// After giving up, it lets this many times as many records pass as it tried, and tries again.
const BACK_OFF: usize = 64;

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
        plan: TablePlan::default(),
        unsent: Unsent::default(),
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
    /// Kept from one filling to the next.
    plan: TablePlan,
    unsent: Unsent<K, A::Combined>,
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
        if self.unsent.is_empty() {
            self.unsent = Unsent::default();
            if self.to_pass > 0 {
                return self.pass(limit, outlet);
            }
            self.unsent = self.fill_tables()?.into();
            if self.unsent.is_empty() {
                return Ok(None);
            }
        }
        Ok(Some(self.unsent.offer(limit, &self.digest, outlet).into()))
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
    fn fill_tables(&mut self) -> Result<Partials<K, A::Combined>> {
        let Self { input, aggregator, digest, allowance, to_pass, plan, .. } = self;
        let mut tables = Partials::new(plan);
        let (mut records, mut judged_records, mut judged_keys) = (0, 0, 0);
        while let Some(count) = tables.absorb(input, aggregator, plan, digest)? {
            records += count;
            let keys = tables.len();
            let full = keys > 0 && !allowance.fit(tables.bytes_after(count));
            if full || records - judged_records >= WINDOW {
                let (new_keys, seen) = (keys - judged_keys, records - judged_records);
                let pays = new_keys * 5 <= seen * 2;
                // So few repeats, of so many keys, foretell far more keys than are cheap.
                let hopeless = judged_keys > CHEAP_KEYS / 4 && new_keys * 4 > seen * 3;
                if !pays && (full || hopeless || keys > CHEAP_KEYS) {
                    *to_pass = records.saturating_mul(BACK_OFF);
                    break;
                }
                (judged_records, judged_keys) = (records, keys);
                plan.consider_packing(&tables, needs_drop::<V>());
            }
            if full {
                plan.expect_as_many(&tables);
                break;
            }
        }
        Ok(tables)
    }
}

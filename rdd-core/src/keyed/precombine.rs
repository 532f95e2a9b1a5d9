//! Combining on the map side, for as long as it pays (SHF-08).

use serde::{Deserialize, Serialize};

use super::Aggregator;
use super::table::{Entries, Found, Table};
use crate::partitioner::HashUse;
use crate::shuffle::{ByKey, Digest, Lanes, Router};
use crate::spill::Allowance;
use crate::stream::Stream;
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
    let mut state = Precombiner {
        input,
        aggregator,
        digest,
        allowance: Allowance::new("map-side combining", 4, task),
        to_pass: 0,
        last_keys: 0,
    };
    Stream::from_chunks(move |limit| state.next_chunk(limit))
}

struct Precombiner<K, V, A> {
    input: Stream<(K, V)>,
    aggregator: A,
    digest: Digest,
    allowance: Allowance,
    /// How many more records go by uncombined.
    to_pass: usize,
    /// How many keys the last table held when it was full. The next starts that large.
    last_keys: usize,
}

impl<K: Key, V: 'static, A: Aggregator<V>> Precombiner<K, V, A> {
    fn next_chunk(&mut self, limit: usize) -> Result<Option<Entries<K, A::Combined>>> {
        if self.to_pass == 0 {
            return self.fill_table();
        }
        self.allowance.force(0);
        let Some(batch) = self.input.pull(limit)? else { return Ok(None) };
        self.to_pass = self.to_pass.saturating_sub(batch.len());
        let create = |(key, value)| (key, self.aggregator.create(value));
        Ok(Some(batch.into_vec().into_iter().map(create).collect()))
    }

    fn fill_table(&mut self) -> Result<Option<Entries<K, A::Combined>>> {
        let mut table = Table::new(HashUse::Routing, std::mem::take(&mut self.last_keys));
        let (mut records, mut judged_records, mut judged_keys) = (0, 0, 0);
        while let Some(count) = self.absorb(&mut table)? {
            records += count;
            // An empty table must not be given back, as that means the end.
            let full = table.len() > 0 && !self.allowance.fit(table.bytes() + table.growth(count));
            if full || records - judged_records >= WINDOW {
                let (new_keys, seen) = (table.len() - judged_keys, records - judged_records);
                let pays = new_keys * 5 <= seen * 2;
                // So few repeats, of so many keys, foretell far more keys than are cheap.
                let hopeless = judged_keys > CHEAP_KEYS / 4 && new_keys * 4 > seen * 3;
                if !pays && (full || hopeless || table.len() > CHEAP_KEYS) {
                    self.to_pass = records.saturating_mul(BACK_OFF);
                    break;
                }
                (judged_records, judged_keys) = (records, table.len());
            }
            if full {
                self.last_keys = table.len();
                break;
            }
        }
        Ok((table.len() > 0).then_some(table.entries))
    }

    /// Takes in some more records, and says how many. `None` at the end.
    fn absorb(&mut self, table: &mut Table<K, A::Combined>) -> Result<Option<usize>> {
        let (aggregator, keys_before) = (&self.aggregator, table.len());
        // The number of repeats and the sum of their hashes. The batch's can stay in registers.
        let (mut single, mut batched) = ((0, 0), (0, 0));
        let limit = table.batch_limit();
        let batch = table.absorb_fed(&mut self.input, limit, adding(aggregator, &mut single))?;
        let Some(batch) = batch else { return Ok(None) };
        table.absorb_owned(batch, adding(aggregator, &mut batched));
        let repeats = single.0 + batched.0;
        self.digest.add(repeats, single.1.wrapping_add(batched.1));
        Ok(Some(repeats + table.len() - keys_before))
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

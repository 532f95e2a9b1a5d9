//! The hash table of every keyed operator.
//!
//! Entries lie in one vector in the order of their arrival, so the vector is the operator's output,
//! an entry's position numbers its key, and frequent keys sit close together. It is probed a batch
//! at a time, which lets a table larger than the cache fetch its lines ahead of use.

use std::hash::Hasher;
use std::mem::needs_drop;

use crate::chunk::heap_of;
use crate::partitioner::{HashUse, KeyHasher};
use crate::prefetch::{Upcoming, prefetch, prefetch_whole};
use crate::stream::{Batch, MAX_HEAP_BYTES, Stream};
use crate::{Data, Key, Result};

/// Below this, the table is taken to be in the cache already.
const CACHED_BYTES: usize = 1 << 20;
/// A slot has 32 bits, so callers treat a table of this many entries as too large.
const MOST_ENTRIES: usize = 1 << 29;

/// How many records ahead entries are loaded. Spread among the lookups, the loads overlap with them.
const ENTRIES_AHEAD: usize = 32;
/// Keys that own less than this on average are mostly inline.
const LEAST_ALLOCATION: usize = 16;

/// Every collision is a missed branch, so a table is kept emptier while its slots fit the cache.
#[inline]
fn least_slots(entries: usize) -> usize {
    const CACHED_SLOTS: usize = 128 << 10;
    (entries * 6).min(CACHED_SLOTS).max(entries * 3).max(4)
}

fn slots_for(entries: usize) -> usize {
    least_slots(entries).next_power_of_two()
}

/// The key of a pair.
pub(super) fn first<K, V>((key, _): &(K, V)) -> &K {
    key
}

pub(super) type Entries<K, V> = Vec<(K, V)>;

pub(super) struct Table<K, V> {
    /// Zero if free. Else, the bits under the mask are the entry's position plus one, and the
    /// others are the same bits of its hash.
    slots: Vec<u32>,
    pub(super) entries: Entries<K, V>,
    hasher: KeyHasher,
    /// The heap bytes of an average entry, and how many records may go by before it is measured again.
    entry_heap: (usize, usize),
}

/// Hashes nothing. `Hash` is the one way to learn where a key keeps the bytes that `Eq` will read.
struct PrefetchBytes;

impl Hasher for PrefetchBytes {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        prefetch(bytes.as_ptr());
    }

    fn finish(&self) -> u64 {
        0
    }
}

/// The position of a key that is there, or else the key and its place.
pub(super) type Found<K> = Result<usize, (Vacancy, K)>;

/// The hashes of a batch's keys.
pub(super) struct Hashes {
    hashes: Vec<u64>,
    /// Where each key probably is. Mostly out of range for one that is absent.
    guesses: Vec<u32>,
    is_large: bool,
    upcoming: Upcoming,
}

/// Where a key that was not found would go.
pub(super) struct Vacancy {
    slot: usize,
    tag: u32,
}

impl<K: Key, V> Table<K, V> {
    pub(super) fn new(hasher: HashUse, expected: usize) -> Self {
        let slots = vec![0; slots_for(expected)];
        Self {
            slots,
            entries: Vec::with_capacity(expected),
            hasher: hasher.hasher(),
            entry_heap: (0, 0),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// About how much memory it takes, its entries' heap included.
    pub(super) fn bytes(&mut self) -> usize
    where
        V: Data,
    {
        if self.len() >= MOST_ENTRIES {
            return usize::MAX / 4;
        }
        if self.entry_heap.1 == 0 {
            self.entry_heap = (heap_of(&self.entries).div_ceil(self.len().max(1)), self.len() / 16);
        }
        self.own_bytes() + self.entry_heap.0 * self.len()
    }

    /// How much more memory it will take if `more` entries are added.
    pub(super) fn growth(&self, more: usize) -> usize {
        let (wanted, capacity) = (self.len() + more, self.entries.capacity());
        let entries = if wanted > capacity { capacity * size_of::<(K, V)>() } else { 0 };
        entries + slots_for(wanted).saturating_sub(self.slots.len()) * size_of::<u32>()
    }

    /// How many new entries to take before asking for its size again.
    pub(super) fn batch_limit(&self) -> usize {
        MAX_HEAP_BYTES / self.entry_heap.0.max(1)
    }

    /// Whether lookups should come in batches, to wait for memory together.
    pub(super) fn is_large(&self) -> bool {
        self.own_bytes() > CACHED_BYTES
    }

    fn own_bytes(&self) -> usize {
        size_of_val(self.slots.as_slice()) + self.entries.capacity() * size_of::<(K, V)>()
    }

    /// Looks up each record of a batch in turn, and gives `take` the outcome, the record's value
    /// and the key's hash. Of a lent record, the key is cloned only if it is new.
    #[inline(always)]
    pub(super) fn absorb<W: Clone>(
        &mut self,
        batch: Batch<'_, (K, W)>,
        mut take: impl FnMut(&mut Self, Found<K>, W, u64),
    ) {
        if needs_drop::<(K, W)>() && batch.is_owned() {
            return self.absorb_owned(batch, take);
        }
        let (records, picks) = batch.view();
        let hashes = self.prepare_to_insert(&batch, first);
        for (at, &hash) in hashes.hashes.iter().enumerate() {
            let (key, value) = &records[picks.map_or(at, |picks| picks[at] as usize)];
            let found = self.find(&hashes, at, key).map_err(|vacancy| (vacancy, key.clone()));
            take(self, found, value.clone(), hash);
        }
    }

    /// [`absorb`](Self::absorb) for values that cannot be cloned.
    #[inline(always)]
    pub(super) fn absorb_owned<W>(
        &mut self,
        batch: Batch<'_, (K, W)>,
        mut take: impl FnMut(&mut Self, Found<K>, W, u64),
    ) {
        let hashes = self.prepare_to_insert(&batch, first);
        let mut records = batch.into_vec().into_iter();
        for (at, &hash) in hashes.hashes.iter().enumerate() {
            // Compared where it lies: reading a key that was just moved stalls the processor.
            let Some((key, _)) = records.as_slice().first() else { break };
            // Taken in each arm, so that a known key is never moved.
            match self.find(&hashes, at, key) {
                Ok(position) => {
                    let Some((_, value)) = records.next() else { break };
                    take(self, Ok(position), value, hash);
                }
                Err(vacancy) => {
                    let Some((key, value)) = records.next() else { break };
                    take(self, Err((vacancy, key)), value, hash);
                }
            }
        }
    }

    /// Gives the next batch of at most `limit` records. While the table is small, it absorbs those
    /// that are made singly instead, so that a known key is freed before the next is made.
    #[inline(always)]
    pub(super) fn absorb_fed<'a, W: 'static>(
        &mut self,
        records: &'a mut Stream<(K, W)>,
        limit: usize,
        mut take: impl FnMut(&mut Self, Found<K>, W, u64),
    ) -> Result<Option<Batch<'a, (K, W)>>> {
        let limit = limit.min(records.next_limit()?);
        if self.is_large() {
            return records.pull(limit);
        }
        records.feed_while(limit, |(key, value)| {
            self.make_room(1);
            let hash = self.hasher.hash(&key);
            let found = self.search(hash, &key).map_err(|vacancy| (vacancy, key));
            take(self, found, value, hash);
            true
        })
    }

    #[inline(always)]
    fn count_towards_measuring(&mut self, records: usize) {
        self.entry_heap.1 = self.entry_heap.1.saturating_sub(records);
    }

    #[inline(always)]
    fn make_room(&mut self, records: usize) {
        self.count_towards_measuring(records);
        let needed = least_slots(self.len() + records);
        if needed > self.slots.len() {
            self.grow(needed.next_power_of_two());
        }
    }

    /// [`prepare`](Self::prepare), after making room for all the keys.
    pub(super) fn prepare_to_insert<T>(
        &mut self,
        batch: &Batch<'_, T>,
        key_of: impl Fn(&T) -> &K,
    ) -> Hashes {
        self.make_room(batch.len());
        self.prepare(batch, key_of)
    }

    /// Hashes a batch's keys for [`find`](Self::find).
    pub(super) fn prepare<T>(&self, batch: &Batch<'_, T>, key_of: impl Fn(&T) -> &K) -> Hashes {
        let (hasher, slots) = (self.hasher, self.slots.as_slice());
        let mask = slots.len() - 1;
        let hashes = batch.map_ref(|record| {
            let hash = hasher.hash(key_of(record));
            prefetch(slots.as_ptr().wrapping_add(hash as usize & mask));
            hash
        });
        // In a loop of their own these loads overlap, since none waits for a store to an entry.
        let guess = |&hash: &u64| {
            let tag = hash as u32 & !(mask as u32);
            let [home, next] =
                [hash, hash.wrapping_add(1)].map(|at| slots[at as usize & mask] ^ tag);
            home.wrapping_sub(1).min(next.wrapping_sub(1))
        };
        let guesses: Vec<u32> = hashes.iter().map(guess).collect();
        let is_large = self.is_large();
        if is_large {
            guesses.iter().take(ENTRIES_AHEAD).for_each(|&guess| self.prefetch_entry(guess));
        }
        Hashes { hashes, guesses, is_large, upcoming: batch.upcoming() }
    }

    #[inline(always)]
    fn prefetch_entry(&self, guess: u32) {
        prefetch_whole(self.entries.as_ptr().wrapping_add(self.len().min(guess as usize)));
    }

    /// Looks up the key of record `at` of a batch, and starts loading what later ones will need.
    #[inline(always)]
    pub(super) fn find(&self, batch: &Hashes, at: usize, key: &K) -> Result<usize, Vacancy> {
        batch.upcoming.prefetch(at);
        if batch.is_large {
            if let Some(&later) = batch.guesses.get(at + ENTRIES_AHEAD) {
                self.prefetch_entry(later);
            }
            if needs_drop::<K>()
                && self.entry_heap.0 >= LEAST_ALLOCATION
                && let Some(&later) = batch.guesses.get(at + ENTRIES_AHEAD / 2)
                && let Some((known, _)) = self.entries.get(later as usize)
            {
                known.hash(&mut PrefetchBytes);
            }
        }
        let guess = batch.guesses[at] as usize;
        if self.entries.get(guess).is_some_and(|(known, _)| known == key) {
            return Ok(guess);
        }
        self.search(batch.hashes[at], key)
    }

    /// [`find`](Self::find) for a record that comes alone.
    #[inline(always)]
    pub(super) fn find_one(&self, key: &K) -> Result<usize, Vacancy> {
        self.search(self.hasher.hash(key), key)
    }

    /// The position of a batch's key, if it has just one and that is known. A hot key makes many
    /// such batches.
    pub(super) fn position_of_all<W>(&self, batch: &Batch<'_, (K, W)>) -> Option<usize> {
        let (key, _) = batch.get(0)?;
        batch.iter().all(|(other, _)| other == key).then(|| self.find_one(key).ok())?
    }

    /// Absorbs a batch at its [`position_of_all`](Self::position_of_all), with no lookups.
    #[inline(always)]
    pub(super) fn fold_into<W>(
        &mut self,
        position: usize,
        batch: Batch<'_, (K, W)>,
        add: impl FnMut(V, W) -> V,
    ) where
        V: Clone,
    {
        self.count_towards_measuring(batch.len());
        let values = batch.into_vec().into_iter().map(|(_, value)| value);
        self.update(position, |so_far| values.fold(so_far, add));
    }

    #[inline(always)]
    fn search(&self, hash: u64, key: &K) -> Result<usize, Vacancy> {
        let mask = self.slots.len() - 1;
        let (mut slot, tag) = (hash as usize & mask, hash as u32 & !(mask as u32));
        loop {
            let held = self.slots[slot];
            // Out of range if the slot is free or its tag differs.
            let position = ((held ^ tag) as usize).wrapping_sub(1);
            if held == 0 {
                return Err(Vacancy { slot, tag });
            }
            if self.entries.get(position).is_some_and(|(known, _)| known == key) {
                return Ok(position);
            }
            slot = (slot + 1) & mask;
        }
    }

    /// Adds the key that is being absorbed, and gives its position.
    #[inline(always)]
    pub(super) fn insert(&mut self, (vacancy, key): (Vacancy, K), value: V) -> usize {
        self.entries.push((key, value));
        self.slots[vacancy.slot] = vacancy.tag | self.entries.len() as u32;
        self.entries.len() - 1
    }

    /// Replaces a value with what `f` makes of it. If `f` panics, the table may only be dropped.
    #[inline(always)]
    pub(super) fn update(&mut self, position: usize, f: impl FnOnce(V) -> V)
    where
        V: Clone,
    {
        if needs_drop::<V>() {
            let (key, value) = self.entries.swap_remove(position);
            let last = self.entries.len();
            self.entries.push((key, f(value)));
            self.entries.swap(position, last);
        } else {
            let value = &mut self.entries[position].1;
            *value = f(value.clone());
        }
    }

    #[cold]
    fn grow(&mut self, slots: usize) {
        const AHEAD: usize = 256;
        self.slots = Vec::new();
        self.slots = vec![0; slots];
        let (mask, mut number) = (slots - 1, 0);
        for entries in self.entries.chunks(AHEAD) {
            let hashes: Vec<u64> = entries.iter().map(|(key, _)| self.hasher.hash(key)).collect();
            hashes.iter().for_each(|&hash| prefetch(&self.slots[hash as usize & mask]));
            for hash in hashes {
                let mut slot = hash as usize & mask;
                while self.slots[slot] != 0 {
                    slot = (slot + 1) & mask;
                }
                number += 1;
                self.slots[slot] = hash as u32 & !(mask as u32) | number;
            }
        }
    }
}

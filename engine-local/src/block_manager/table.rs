//! Which partitions an executor holds or is writing, and in what order they were last used.
//!
//! Methods return what they remove, so that it is freed outside the lock.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem;
use std::sync::Arc;

use futures::channel::oneshot;
use parking_lot::Mutex;
use rdd_storage_api::{BlockId, Bytes, RddId, StorageLevel};

use super::copies::{DiskCopy, MemoryCopy};
use super::{BlockTracker, BlockUpdate};

/// Tells one write of a partition from any earlier or later one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Version(u64);

/// A stored partition. A clone pins its copies.
#[derive(Clone)]
pub(super) struct Partition {
    pub(super) version: Version,
    pub(super) level: StorageLevel,
    pub(super) notes: Bytes,
    pub(super) memory: Option<Arc<MemoryCopy>>,
    pub(super) disk: Option<Arc<DiskCopy>>,
    pub(super) copies: u8,
}

impl Partition {
    fn memory_bytes(&self) -> usize {
        self.memory.as_ref().map_or(0, |copy| copy.memory.size())
    }
}

pub(super) enum Slot {
    /// Dropping the senders wakes the tasks that wait.
    Writing {
        version: Version,
        waiters: Vec<oneshot::Sender<()>>,
    },
    Stored {
        partition: Partition,
        last_used: u64,
    },
}

pub(super) enum Claim {
    Stored(Partition),
    /// Another task is writing it. Claim again once this ends.
    Busy(oneshot::Receiver<()>),
    /// The caller is now its writer.
    Locked(Version),
    /// Its RDD was removed after the caller's view was made, so it must not be stored.
    Removed,
}

/// The table behind its lock. Changes reach the tracker in order, once the lock is released.
pub(super) struct SharedTable {
    table: Mutex<Table>,
    tracker: Mutex<Arc<dyn BlockTracker>>,
}

impl SharedTable {
    pub(super) fn new(tracker: Arc<dyn BlockTracker>) -> Self {
        Self { table: Mutex::default(), tracker: Mutex::new(tracker) }
    }

    pub(super) fn with<R>(&self, change: impl FnOnce(&mut Table) -> R) -> R {
        let mut table = self.table.lock();
        let queued = table.unreported.len();
        let result = change(&mut table);
        let changed = table.unreported.len() > queued;
        drop(table);
        if changed {
            let tracker = self.tracker.lock();
            let updates = mem::take(&mut self.table.lock().unreported);
            updates.into_iter().for_each(|update| tracker.report(update));
        }
        result
    }
}

#[derive(Default)]
pub(super) struct Table {
    unreported: Vec<BlockUpdate>,
    slots: BTreeMap<BlockId, Slot>,
    /// The partitions that have a copy in memory, by their last use.
    in_memory: BTreeMap<u64, BlockId>,
    /// The memory that the stored partitions of each RDD hold, where they hold any.
    held: HashMap<RddId, usize>,
    pub(super) held_in_all: usize,
    clock: u64,
    /// The open views, by the time at which they were made.
    views: BTreeSet<u64>,
    /// When RDDs were last removed, for as long as an older view is open.
    removed_at: HashMap<RddId, u64>,
}

impl Table {
    fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    pub(super) fn open_view(&mut self) -> u64 {
        let epoch = self.tick();
        self.views.insert(epoch);
        epoch
    }

    pub(super) fn close_view(&mut self, epoch: u64) {
        self.views.remove(&epoch);
        let oldest = self.views.first().copied().unwrap_or(u64::MAX);
        if epoch < oldest {
            self.removed_at.retain(|_, removed| *removed > oldest);
        }
    }

    pub(super) fn claim(&mut self, id: BlockId, view: u64) -> Claim {
        if let Some(partition) = self.get(id) {
            return Claim::Stored(partition);
        }
        if let Some(Slot::Writing { waiters, .. }) = self.slots.get_mut(&id) {
            let (sender, receiver) = oneshot::channel();
            waiters.push(sender);
            return Claim::Busy(receiver);
        }
        if self.removed_at.get(&id.rdd).is_some_and(|removed| *removed > view) {
            return Claim::Removed;
        }
        let version = Version(self.tick());
        self.slots.insert(id, Slot::Writing { version, waiters: Vec::new() });
        Claim::Locked(version)
    }

    /// A stored partition, which now counts as the most recently used.
    pub(super) fn get(&mut self, id: BlockId) -> Option<Partition> {
        let now = self.tick();
        let Slot::Stored { partition, last_used } = self.slots.get_mut(&id)? else { return None };
        if self.in_memory.remove(&mem::replace(last_used, now)).is_some() {
            self.in_memory.insert(now, id);
        }
        Some(partition.clone())
    }

    pub(super) fn stored_ids(&self) -> Vec<BlockId> {
        let stored = self.slots.iter().filter(|(_, slot)| matches!(slot, Slot::Stored { .. }));
        stored.map(|(id, _)| *id).collect()
    }

    /// Ends a write by storing its partition, unless its RDD has been removed meanwhile.
    pub(super) fn publish(&mut self, id: BlockId, partition: &Partition) {
        if self.unlock(id, partition.version) {
            let last_used = self.tick();
            self.insert(id, partition.clone(), last_used);
        }
    }

    pub(super) fn unlock(&mut self, id: BlockId, ours: Version) -> bool {
        let held =
            matches!(self.slots.get(&id), Some(Slot::Writing { version, .. }) if *version == ours);
        held && self.slots.remove(&id).is_some()
    }

    /// Changes a partition if it is still that version, and removes it if no copy is left.
    /// Returns it as it was.
    pub(super) fn update(
        &mut self,
        id: BlockId,
        version: Version,
        change: impl FnOnce(&mut Partition),
    ) -> Option<Partition> {
        let Slot::Stored { partition, last_used } = self.slots.get(&id)? else { return None };
        if partition.version != version {
            return None;
        }
        let (before, mut after, last_used) = (partition.clone(), partition.clone(), *last_used);
        change(&mut after);
        self.in_memory.remove(&last_used);
        self.change_held(id.rdd, |held| held - before.memory_bytes());
        if after.memory.is_some() || after.disk.is_some() {
            self.insert(id, after, last_used);
        } else {
            self.slots.remove(&id);
            self.unreported.push(describe(id, &Partition { copies: 0, ..after }));
        }
        Some(before)
    }

    pub(super) fn remove(&mut self, id: BlockId, version: Version) -> Option<Partition> {
        self.update(id, version, |partition| (partition.memory, partition.disk) = (None, None))
    }

    pub(super) fn remove_rdd(&mut self, rdd: RddId) -> Vec<Partition> {
        if !self.views.is_empty() {
            let now = self.tick();
            self.removed_at.insert(rdd, now);
        }
        let all = BlockId::new(rdd, 0)..=BlockId::new(rdd, u32::MAX);
        let is_writing = |_: &_, slot: &mut _| matches!(slot, Slot::Writing { .. });
        self.slots.extract_if(all.clone(), is_writing).for_each(drop);
        let stored: Vec<_> =
            self.slots.range(all).filter_map(stored).map(|(id, p)| (id, p.version)).collect();
        stored.into_iter().filter_map(|(id, version)| self.remove(id, version)).collect()
    }

    pub(super) fn clear(&mut self) -> BTreeMap<BlockId, Slot> {
        self.in_memory.clear();
        self.held.clear();
        self.held_in_all = 0;
        mem::take(&mut self.slots)
    }

    /// The least recently used partitions that hold `bytes` of memory together, leaving out those
    /// in use and those of `spared`. Nothing if all of them hold less (STO-07).
    pub(super) fn victims(&self, bytes: usize, spared: Option<RddId>) -> Vec<(BlockId, Partition)> {
        // Else each partition of an RDD that outgrows memory would search through all the others.
        if spared.is_some_and(|spared| self.held_by_others(spared) < bytes) {
            return Vec::new();
        }
        let (mut victims, mut found) = (Vec::new(), 0);
        let candidates = self.in_memory.values().filter(|id| Some(id.rdd) != spared);
        for (id, partition) in candidates.filter_map(|id| stored(self.slots.get_key_value(id)?)) {
            if let Some(copy) =
                partition.memory.as_ref().filter(|copy| Arc::strong_count(copy) == 1)
            {
                found += copy.memory.size();
                victims.push((id, partition.clone()));
            }
            if found >= bytes {
                return victims;
            }
        }
        Vec::new()
    }

    pub(super) fn held_by_others(&self, rdd: RddId) -> usize {
        self.held_in_all - self.held.get(&rdd).unwrap_or(&0)
    }

    fn change_held(&mut self, rdd: RddId, change: impl FnOnce(usize) -> usize) {
        let before = self.held.get(&rdd).copied().unwrap_or(0);
        let after = change(before);
        self.held_in_all = self.held_in_all - before + after;
        match after {
            0 => self.held.remove(&rdd),
            bytes => self.held.insert(rdd, bytes),
        };
    }

    fn insert(&mut self, id: BlockId, partition: Partition, last_used: u64) {
        if partition.memory.is_some() {
            self.in_memory.insert(last_used, id);
            self.change_held(id.rdd, |held| held + partition.memory_bytes());
        }
        self.unreported.push(describe(id, &partition));
        self.slots.insert(id, Slot::Stored { partition, last_used });
    }
}

fn describe(id: BlockId, partition: &Partition) -> BlockUpdate {
    BlockUpdate {
        id,
        level: partition.level,
        memory_bytes: partition.memory_bytes() as u64,
        disk_bytes: partition.disk.as_ref().map_or(0, |copy| copy.bytes as u64),
        copies: partition.copies,
    }
}

fn stored<'a>((id, slot): (&BlockId, &'a Slot)) -> Option<(BlockId, &'a Partition)> {
    match slot {
        Slot::Stored { partition, .. } => Some((*id, partition)),
        Slot::Writing { .. } => None,
    }
}

//! An executor's persisted partitions: locks, storage levels, eviction and replicas.
//!
//! A partition has a copy in memory, a copy in the storage backend (the "disk"), or both. Beside one
//! on disk, the copy in memory may be only its first blocks, which spares decoding those. Readers
//! share those copies by reference, so removing a partition never waits: its memory and its file
//! go when the last reader does (STO-09).

mod copies;
mod eviction;
mod peers;
mod table;
#[cfg(test)]
mod tests;
mod writer;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use futures::{StreamExt, TryStreamExt, stream};
use rdd_core::engine::{Cache, Lookup};
use rdd_storage_api::{
    BlockId, Bytes, ExecutorId, PluginEnv, RddId, StorageError, StorageKind, StorageLevel,
    StorageSettings, StoredBlocks, async_trait,
};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use self::copies::{Disk, MemoryCopy};
use self::table::{Claim, Partition, SharedTable};
use self::writer::Writer;

/// The driver's record of where partitions are, as an executor sees it.
#[async_trait]
pub(crate) trait BlockTracker: Send + Sync {
    /// Hears of each change, in order. It may take locks, but must not store or remove a partition.
    fn report(&self, update: BlockUpdate);

    /// The executors that are believed to hold a partition, nearest first.
    async fn holders(&self, id: BlockId) -> Vec<ExecutorId>;
}

/// What an executor now holds of a partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct BlockUpdate {
    pub(crate) id: BlockId,
    pub(crate) level: StorageLevel,
    pub(crate) memory_bytes: u64,
    pub(crate) disk_bytes: u64,
    /// How many copies this executor knows of, its own included; 0 once its own is gone (STO-11).
    pub(crate) copies: u8,
}

impl BlockUpdate {
    pub(crate) fn is_stored(&self) -> bool {
        self.copies > 0
    }
}

pub(crate) struct BlockManager {
    env: PluginEnv,
    disk: Arc<Disk>,
    tracker: Arc<dyn BlockTracker>,
    table: SharedTable,
    decommissioning: AtomicBool,
}

impl BlockManager {
    pub(crate) fn start(
        env: PluginEnv,
        storage: &dyn StorageSettings,
        tracker: Arc<dyn BlockTracker>,
        runtime: Handle,
    ) -> Result<Arc<Self>, StorageError> {
        let disk = Disk::new(storage.start(env.clone())?, runtime);
        let table = SharedTable::new(tracker.clone());
        let manager = Arc::new(Self { env, disk, tracker, table, decommissioning: false.into() });
        manager.env.memory.on_pressure(StorageKind::Cache, Arc::<Self>::downgrade(&manager));
        manager.env.network.listen(peers::SERVICE, Arc::<Self>::downgrade(&manager));
        Ok(manager)
    }

    /// The cache for tasks that start now. They cannot put back an RDD that is removed later.
    pub(crate) fn view(self: &Arc<Self>) -> CacheView {
        CacheView { manager: self.clone(), epoch: self.table.with(|table| table.open_view()) }
    }

    /// Removes every partition of an RDD, also those that running tasks have yet to store (CLN-03).
    pub(crate) fn remove_rdd(&self, rdd: RddId) {
        self.table.with(|table| table.remove_rdd(rdd));
    }

    /// Frees every partition, and stops the backend.
    pub(crate) async fn stop(&self) {
        self.table.with(|table| table.clear());
        self.disk.stop().await;
    }

    /// A local checkpoint adds the disk to the level of partitions that may be stored already.
    fn allow_disk_if(&self, level: StorageLevel, id: BlockId, partition: &Partition) {
        if level.uses_disk() && !partition.level.uses_disk() {
            let add_disk = |stored: &mut Partition| stored.level = stored.level.with_disk();
            self.table.with(|table| table.update(id, partition.version, add_disk));
        }
    }

    /// Opens a partition that this executor holds. One that turns out to be unreadable is removed.
    ///
    /// With `recall`, one that is on disk comes back into memory if it fits.
    async fn open(
        self: &Arc<Self>,
        id: BlockId,
        partition: Partition,
        recall: bool,
    ) -> Result<StoredBlocks, StorageError> {
        let (head, disk) = match (partition.memory, partition.disk) {
            (Some(memory), None) => return Ok(memory.read()),
            (Some(memory), Some(disk)) if memory.blocks.len() == disk.blocks() => {
                return Ok(memory.read());
            }
            (head, Some(disk)) => (head, disk),
            (None, None) => unreachable!("the table holds no partition without a copy"),
        };
        let (manager, version) = (self.clone(), partition.version);
        let remove = move |error: &StorageError| {
            tracing::warn!(%id, %error, "removing a stored partition that cannot be read");
            manager.table.with(|table| table.remove(id, version));
        };
        let mut blocks = disk.read().await.inspect_err(&remove)?.inspect_err(remove).boxed();

        // STO-08. Nothing is evicted for it, or partitions that are read in turn would thrash.
        let mut copy = MemoryCopy::new(&self.env.memory);
        if !(recall && partition.level.uses_memory()) || copy.memory.try_resize(disk.bytes).is_err()
        {
            for _ in head.iter().flat_map(|head| &head.blocks) {
                blocks.try_next().await?;
            }
            // Damage that shows before anything is handed out costs the task no attempt.
            let Some(first) = blocks.try_next().await? else { return Ok(stream::empty().boxed()) };
            let head = stream::iter(head).flat_map(MemoryCopy::read);
            return Ok(head.chain(stream::iter([Ok(first)])).chain(blocks).boxed());
        }
        while let Some(block) = blocks.try_next().await? {
            // Where no pages can be mapped, it serves as it is.
            copy.blocks.push(copies::in_form_of(partition.level, block.clone()).unwrap_or(block));
        }
        let copy = Arc::new(copy);
        self.table
            .with(|table| table.update(id, version, |stored| stored.memory = Some(copy.clone())));
        Ok(copy.read())
    }
}

/// The block manager as one stage attempt's tasks see it.
pub(crate) struct CacheView {
    manager: Arc<BlockManager>,
    epoch: u64,
}

impl Drop for CacheView {
    fn drop(&mut self) {
        self.manager.table.with(|table| table.close_view(self.epoch));
    }
}

#[async_trait]
impl Cache for CacheView {
    async fn get_or_lock(&self, id: BlockId, level: StorageLevel) -> Result<Lookup, StorageError> {
        let manager = &self.manager;
        let hit = |(blocks, notes): (_, Bytes)| Ok(Lookup::Hit { blocks, notes });
        let version = loop {
            let claim = manager.table.with(|table| table.claim(id, self.epoch));
            match claim {
                Claim::Stored(partition) => {
                    manager.allow_disk_if(level, id, &partition);
                    let notes = partition.notes.clone();
                    if let Ok(blocks) = manager.open(id, partition, true).await {
                        return hit((blocks, notes));
                    }
                }
                Claim::Busy(released) => _ = released.await,
                Claim::Locked(version) => break Some(version),
                Claim::Removed => break None,
            }
        };
        let writer = Writer::new(manager.clone(), id, level, version);
        match manager.read_from_any_peer(id, level).await {
            Some(remote) => hit(remote),
            None => Ok(Lookup::Miss(Box::new(writer))),
        }
    }
}

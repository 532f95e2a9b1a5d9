//! Stores one partition: in memory while it fits, then on disk or not at all.

use std::mem;
use std::sync::Arc;

use rdd_core::engine::CacheWriter;
use rdd_storage_api::{
    Block, BlockId, Bytes, StorageError, StorageLevel, StoredBlocks, async_trait,
};

use super::BlockManager;
use super::copies::{self, DiskWriter, MemoryCopy};
use super::table::{Partition, Version};

pub(super) struct Writer {
    lock: WriteLock,
    level: StorageLevel,
    in_memory: MemoryCopy,
    /// Once present, it has every block, and `in_memory` at most those that fitted.
    on_disk: Option<DiskWriter>,
}

struct WriteLock {
    manager: Arc<BlockManager>,
    id: BlockId,
    /// Absent if the partition must not be stored.
    version: Option<Version>,
}

impl Drop for WriteLock {
    fn drop(&mut self) {
        if let Some(version) = self.version {
            self.manager.table.with(|table| table.unlock(self.id, version));
        }
    }
}

impl Writer {
    pub(super) fn new(
        manager: Arc<BlockManager>,
        id: BlockId,
        level: StorageLevel,
        version: Option<Version>,
    ) -> Self {
        let in_memory = MemoryCopy::new(&manager.env.memory);
        Self { lock: WriteLock { manager, id, version }, level, in_memory, on_disk: None }
    }

    /// Stores the partition here only. `None` if its RDD was removed before the write began.
    pub(super) async fn publish(self, notes: Bytes) -> Result<Option<Partition>, StorageError> {
        let Self { lock, level, in_memory, on_disk } = self;
        let Some(version) = lock.version else { return Ok(None) };
        let (memory, disk) = match on_disk {
            Some(writer) => {
                let head = (!in_memory.blocks.is_empty()).then(|| Arc::new(in_memory));
                (head, Some(writer.commit().await?))
            }
            // A partition with no blocks needs no file, whatever its level.
            None => (Some(Arc::new(in_memory)), None),
        };
        let partition = Partition { version, level, notes, memory, disk, copies: 1 };
        lock.manager.table.with(|table| table.publish(lock.id, &partition));
        Ok(Some(partition))
    }
}

#[async_trait]
impl CacheWriter for Writer {
    async fn append(&mut self, block: Block) -> Result<Option<StoredBlocks>, StorageError> {
        if let Some(writer) = &mut self.on_disk {
            return writer.append(block).await.map(|()| None);
        }
        let (manager, id, level) = (self.lock.manager.clone(), self.lock.id, self.level);
        let wanted = self.lock.version.is_some();
        let block = copies::in_form_of(level, block)?;
        let cost = copies::cost(level, &block);
        self.in_memory.blocks.push(block);
        let memory = &mut self.in_memory.memory;
        if wanted && level.uses_memory() && manager.make_room(memory, cost, id.rdd).await {
            return Ok(None);
        }
        let emptied = MemoryCopy::new(&manager.env.memory);
        let MemoryCopy { blocks, mut memory } = mem::replace(&mut self.in_memory, emptied);
        if !(wanted && level.uses_disk()) {
            memory.force_resize(memory.size() + cost);
            return Ok(Some(MemoryCopy { blocks, memory }.drain()));
        }
        // Until the commit nobody can evict these, so tasks must be able to get their half elsewhere.
        if manager.table.with(|table| table.held_in_all) >= manager.env.memory.budget() / 2 {
            self.in_memory.blocks = blocks[..blocks.len() - 1].to_vec();
            self.in_memory.memory = memory.split(usize::MAX);
        }
        let writer = self.on_disk.insert(manager.disk.create(id).await?);
        for block in blocks {
            memory.shrink(block.size());
            writer.append(block).await?;
        }
        Ok(None)
    }

    async fn commit(self: Box<Self>, notes: Bytes) -> Result<StoredBlocks, StorageError> {
        let (manager, id) = (self.lock.manager.clone(), self.lock.id);
        let Some(partition) = self.publish(notes).await? else {
            return Ok(MemoryCopy::new(&manager.env.memory).drain());
        };
        if partition.level.copies() > 1 {
            manager.replicate(id).await;
        }
        // If it has just failed to fit, the room is better left to those that are still being stored.
        manager.open(id, partition, false).await
    }
}

//! The two forms in which a partition is held. Each frees itself when it is dropped.

use std::collections::HashSet;
use std::sync::Arc;

use futures::FutureExt;
use futures::stream::{self, StreamExt, TryStreamExt};
use memmap2::MmapMut;
use parking_lot::Mutex;
use rdd_storage_api::{
    Block, BlockId, Bytes, MemoryPool, PartitionWriter, Reservation, StorageBackend, StorageError,
    StorageKind, StorageLevel, StoredBlocks,
};
use tokio::runtime::Handle;

/// The block as `level` keeps it in memory.
pub(super) fn in_form_of(level: StorageLevel, block: Block) -> Result<Block, StorageError> {
    if level.deserialized() {
        return Ok(block);
    }
    let block = block.encoded()?;
    if !level.uses_off_heap() {
        return Ok(block);
    }
    let frame = block.to_bytes()?;
    let failed = |error| StorageError::other(format!("cannot map memory for {level}: {error}"));
    let mut pages = MmapMut::map_anon(frame.len()).map_err(failed)?;
    pages.copy_from_slice(&frame);
    Ok(Block::from_bytes(Bytes::from_owner(pages))?)
}

/// What a block from [`in_form_of`] takes of the budget.
pub(super) fn cost(level: StorageLevel, block: &Block) -> usize {
    const PAGE: usize = 4096;
    if level.uses_off_heap() { block.size().next_multiple_of(PAGE) } else { block.size() }
}

pub(super) struct MemoryCopy {
    pub(super) blocks: Vec<Block>,
    pub(super) memory: Reservation,
}

impl MemoryCopy {
    pub(super) fn new(pool: &MemoryPool) -> Self {
        Self { blocks: Vec::new(), memory: pool.reserve(StorageKind::Cache, "a cached partition") }
    }

    /// The copy is pinned until its last block has been taken, or the stream is dropped.
    pub(super) fn read(self: Arc<Self>) -> StoredBlocks {
        let next = |(copy, index): (Arc<Self>, usize)| async move {
            Some((Ok(copy.blocks.get(index)?.clone()), (copy, index + 1)))
        };
        stream::unfold((self, 0), next).fuse().boxed()
    }

    /// Gives the blocks away, and their memory back as they are taken.
    pub(super) fn drain(self) -> StoredBlocks {
        let Self { blocks, mut memory } = self;
        stream::iter(blocks).inspect(move |block| memory.shrink(block.size())).map(Ok).boxed()
    }
}

/// The storage backend.
pub(super) struct Disk {
    backend: Arc<dyn StorageBackend>,
    pub(super) runtime: Handle,
    names_in_use: Mutex<HashSet<BlockId>>,
}

impl Disk {
    pub(super) fn new(backend: Arc<dyn StorageBackend>, runtime: Handle) -> Arc<Self> {
        Arc::new(Self { backend, runtime, names_in_use: Mutex::default() })
    }

    pub(super) async fn create(self: &Arc<Self>, id: BlockId) -> Result<DiskWriter, StorageError> {
        // A removed copy keeps its name until its last reader ends, so a new one may need another.
        let mut name = id;
        while !self.names_in_use.lock().insert(name) {
            name.rdd.0 = name.rdd.0.wrapping_add(1 << 48);
        }
        let copy = DiskCopy { disk: self.clone(), name, headers: Vec::new(), bytes: 0 };
        Ok(DiskWriter { writer: self.backend.create(name).await?, copy })
    }

    pub(super) async fn stop(&self) {
        if let Err(error) = self.backend.stop().await {
            tracing::warn!(%error, "the storage backend did not stop cleanly");
        }
    }
}

pub(super) struct DiskWriter {
    writer: Box<dyn PartitionWriter>,
    copy: DiskCopy,
}

impl DiskWriter {
    pub(super) async fn append(&mut self, block: Block) -> Result<(), StorageError> {
        let block = block.encoded()?;
        self.copy.headers.push(header(&block)?);
        self.copy.bytes += block.size();
        self.writer.append(block).await
    }

    pub(super) async fn commit(self) -> Result<Arc<DiskCopy>, StorageError> {
        self.writer.commit().await?;
        Ok(Arc::new(self.copy))
    }
}

/// A block's length, record count and checksum, which tell it from any other.
type Header = [u8; Block::HEADER_LEN];

fn header(block: &Block) -> Result<Header, StorageError> {
    Ok(*block.to_bytes()?.first_chunk().expect("a frame starts with its header"))
}

pub(super) struct DiskCopy {
    disk: Arc<Disk>,
    name: BlockId,
    headers: Vec<Header>,
    pub(super) bytes: usize,
}

impl DiskCopy {
    pub(super) fn blocks(&self) -> usize {
        self.headers.len()
    }

    /// Checks each block against what was written, so no backend can give other records (STO-10).
    pub(super) async fn read(self: &Arc<Self>) -> Result<StoredBlocks, StorageError> {
        let blocks = self.disk.backend.open(self.name).await?.ok_or_else(|| self.changed())?;
        let checked =
            stream::try_unfold((self.clone(), blocks, 0), |(copy, mut source, index)| async move {
                let next = source.try_next().await?;
                if next.as_ref().map(header).transpose()?.as_ref() != copy.headers.get(index) {
                    return Err(copy.changed());
                }
                let Some(block) = next else { return Ok(None) };
                let damaged =
                    |source| StorageError::Damaged { what: copy.name.to_string(), source };
                Ok(Some((block.verified().map_err(damaged)?, (copy, source, index + 1))))
            });
        Ok(checked.boxed())
    }

    fn changed(&self) -> StorageError {
        let (name, blocks) = (self.name, self.headers.len());
        StorageError::other(format!(
            "the storage backend no longer has the {blocks} blocks of {name}"
        ))
    }
}

impl Drop for DiskCopy {
    fn drop(&mut self) {
        let (disk, name) = (self.disk.clone(), self.name);
        let mut removal = Box::pin(async move {
            match disk.backend.remove(name).await {
                Ok(()) => _ = disk.names_in_use.lock().remove(&name),
                Err(error) => tracing::warn!(%name, %error, "cannot remove a stored partition"),
            }
        });
        // A local file is gone at once. A remote store is not waited for.
        let _runtime = self.disk.runtime.enter();
        if (&mut removal).now_or_never().is_none() {
            self.disk.runtime.spawn(removal);
        }
    }
}

//! Partitions on other executors: remote reads, replicas and migration (STO-02, STO-11 to STO-13).

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures::stream::{self, StreamExt, TryStreamExt};
use rdd_core::engine::CacheWriter;
use rdd_storage_api::{
    BlockId, Bytes, Endpoint, ExecutorId, Message, PeerError, Replies, StorageError, StorageLevel,
    StoredBlocks,
};
use serde::{Deserialize, Serialize};

use super::BlockManager;
use super::table::Claim;
use super::writer::Writer;

pub(super) const SERVICE: &str = "blocks";
/// Replication gives up once more peers than this have failed.
const TOLERATED_FAILURES: usize = 1;

#[derive(Serialize, Deserialize)]
enum Call {
    /// The first reply's header is the partition's notes, and each further reply is one block.
    /// There is no reply if the partition is not there.
    Read(BlockId, StorageLevel),
    /// Asks the executor to read a partition from the caller and keep it.
    Copy { id: BlockId, level: StorageLevel, from: ExecutorId },
}

#[derive(Serialize, Deserialize)]
enum Copied {
    Now,
    Before,
    Refused,
}

/// How many peers have a partition after it was offered to them.
#[derive(Default)]
struct Holders {
    new: usize,
    old: usize,
}

impl BlockManager {
    /// Copies a partition until its level has enough copies, or no peer is left to take one.
    /// Returns how many exist, which is 0 if this executor has none.
    pub(crate) async fn replicate(&self, id: BlockId) -> u8 {
        let Some(partition) = self.table.with(|table| table.get(id)) else { return 0 };
        let wanted = usize::from(partition.level.copies()) - 1;
        let peers = self.offer(id, partition.level, |peers| peers.new + peers.old >= wanted).await;
        let copies = (1 + peers.new + peers.old) as u8;
        self.table
            .with(|table| table.update(id, partition.version, |stored| stored.copies = copies));
        copies
    }

    /// Refuses copies from now on. What its own last tasks store is kept, to be migrated.
    pub(crate) fn decommission(&self) {
        self.decommissioning.store(true, Relaxed);
    }

    /// Moves every partition to a peer, and says whether none is left. It can be repeated.
    pub(crate) async fn migrate(&self) -> bool {
        let ids = self.table.with(|table| table.stored_ids());
        for id in ids {
            let Some(partition) = self.table.with(|table| table.get(id)) else { continue };
            let peers = self.offer(id, partition.level, |peers| peers.new > 0).await;
            if peers.new + peers.old > 0 {
                self.table.with(|table| table.remove(id, partition.version));
            }
        }
        self.table.with(|table| table.stored_ids()).is_empty()
    }

    async fn offer(
        &self,
        id: BlockId,
        level: StorageLevel,
        enough: impl Fn(&Holders) -> bool,
    ) -> Holders {
        let mut peers = self.env.network.peers();
        if !peers.is_empty() {
            // Spread the copies, but count those that exist before making more.
            let (first, known) =
                (id.partition as usize % peers.len(), self.tracker.holders(id).await);
            peers.rotate_left(first);
            peers.sort_by_key(|peer| !known.contains(peer));
        }
        let call = Call::Copy { id, level, from: self.env.executor };
        let (mut holders, mut failures) = (Holders::default(), 0);
        for peer in peers {
            if enough(&holders) || failures > TOLERATED_FAILURES {
                break;
            }
            let ask = async {
                self.env
                    .network
                    .ask(peer, SERVICE, Message::new(&call, Vec::new())?)
                    .await?
                    .header()
            };
            match ask.await {
                Ok(Copied::Now) => holders.new += 1,
                Ok(Copied::Before) => holders.old += 1,
                Ok(Copied::Refused) => {}
                Err(error) => {
                    tracing::warn!(%id, %peer, %error, "cannot copy a partition");
                    failures += 1;
                }
            }
        }
        holders
    }

    /// The blocks and notes of a partition, from the first holder that still has it.
    pub(super) async fn read_from_any_peer(
        &self,
        id: BlockId,
        level: StorageLevel,
    ) -> Option<(StoredBlocks, Bytes)> {
        for peer in
            self.tracker.holders(id).await.into_iter().filter(|peer| *peer != self.env.executor)
        {
            match self.read_from(peer, id, level).await {
                Ok(None) => {}
                Ok(found) => return found,
                Err(error) => tracing::debug!(%id, %peer, %error, "cannot read a remote partition"),
            }
        }
        None
    }

    async fn read_from(
        &self,
        peer: ExecutorId,
        id: BlockId,
        level: StorageLevel,
    ) -> Result<Option<(StoredBlocks, Bytes)>, PeerError> {
        let mut replies =
            self.env.network.call(peer, SERVICE, Message::new(&Call::Read(id, level), Vec::new())?);
        let Some(first) = replies.try_next().await? else { return Ok(None) };
        let blocks = replies.map_err(StorageError::from).map_ok(move |reply| {
            let damaged = move |source| StorageError::Damaged {
                what: format!("{id} from executor {peer}"),
                source,
            };
            stream::iter(reply.blocks).map(move |block| block.verified().map_err(damaged))
        });
        Ok(Some((blocks.try_flatten().boxed(), first.header)))
    }

    async fn send(
        self: Arc<Self>,
        id: BlockId,
        level: StorageLevel,
    ) -> Result<Replies, StorageError> {
        let Some(partition) = self.table.with(|table| table.get(id)) else {
            return Ok(stream::empty().boxed());
        };
        self.allow_disk_if(level, id, &partition);
        let first = Message { header: partition.notes.clone(), blocks: Vec::new() };
        let blocks = self.open(id, partition, true).await?.map(|block| {
            let block = block.and_then(|block| Ok(block.encoded()?)).map_err(PeerError::failed)?;
            Ok(Message { header: Bytes::new(), blocks: vec![block] })
        });
        Ok(stream::iter([Ok(first)]).chain(blocks).boxed())
    }

    async fn keep_copy(
        self: Arc<Self>,
        id: BlockId,
        level: StorageLevel,
        from: ExecutorId,
    ) -> Result<Copied, StorageError> {
        if self.decommissioning.load(Relaxed) {
            return Ok(Copied::Refused);
        }
        let claim = self.table.with(|table| table.claim(id, u64::MAX));
        let mut writer = match claim {
            Claim::Locked(version) => Writer::new(self.clone(), id, level, Some(version)),
            Claim::Stored(_) => return Ok(Copied::Before),
            Claim::Busy(_) | Claim::Removed => return Ok(Copied::Refused),
        };
        let Some((mut blocks, notes)) = self.read_from(from, id, level).await? else {
            return Ok(Copied::Refused);
        };
        while let Some(block) = blocks.try_next().await? {
            if writer.append(block).await?.is_some() {
                return Ok(Copied::Refused);
            }
        }
        writer.publish(notes).await?;
        Ok(Copied::Now)
    }
}

impl Endpoint for BlockManager {
    fn serve(self: Arc<Self>, request: Message) -> Replies {
        let replies = async move {
            match request.header()? {
                Call::Read(id, level) => self.send(id, level).await.map_err(PeerError::failed),
                Call::Copy { id, level, from } => {
                    let copied =
                        self.keep_copy(id, level, from).await.map_err(PeerError::failed)?;
                    Ok(stream::iter([Message::new(&copied, Vec::new())]).boxed())
                }
            }
        };
        stream::once(replies).try_flatten().boxed()
    }
}

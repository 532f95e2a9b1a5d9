//! Typed records inside an untyped [`Block`].

use std::mem::needs_drop;
use std::sync::Arc;

use bytes::Bytes;
use futures::StreamExt;
use rdd_storage_api::{Block, SharedRecords, StoredBlocks};

use crate::codec;
use crate::prefetch::Upcoming;
use crate::stream::{Lending, MAX_HEAP_BYTES, Stream};
use crate::{BoxError, Data, Result, TaskContext};

/// Some records, and the memory that they take.
pub(crate) struct Chunk<T> {
    pub(crate) records: Vec<T>,
    pub(crate) size: usize,
}

/// About how many heap bytes `records` own, from a sample of them.
pub(crate) fn heap_of<T: Data>(records: &[T]) -> usize {
    const USUAL_STRIDE: usize = 17;
    const MOST_SAMPLES: usize = 64;
    if !needs_drop::<T>() || records.is_empty() {
        return 0;
    }
    // Odd, so that it does not fall in step with data that alternates.
    let stride = (records.len() / 8).min(USUAL_STRIDE).max(records.len() / MOST_SAMPLES) | 1;
    let sampled: usize = records.iter().step_by(stride).map(codec::heap_size).sum();
    sampled.saturating_mul(records.len()) / records.len().div_ceil(stride)
}

impl<T: Data> Chunk<T> {
    pub(crate) fn new(records: Vec<T>) -> Self {
        /// The chunk itself, its reference counts and its place in a list.
        const OVERHEAD: usize = 96;
        let size = OVERHEAD + records.capacity() * size_of::<T>() + heap_of(&records);
        Self { records, size }
    }

    pub(crate) fn block(records: Vec<T>) -> Block {
        Block::shared(Arc::new(Self::new(records)))
    }

    /// The block's own records, or else their decoding.
    pub(crate) fn open(block: Block) -> Result<Arc<Self>> {
        block.into_shared().or_else(|encoded| {
            let records = codec::decode_records(&encoded.payload()?, encoded.records() as usize)?;
            Ok(Arc::new(Self::new(records)))
        })
    }
}

impl<T> AsRef<[T]> for Chunk<T> {
    fn as_ref(&self) -> &[T] {
        &self.records
    }
}

impl<T: Data> SharedRecords for Chunk<T> {
    fn records(&self) -> u64 {
        self.records.len() as u64
    }

    fn estimated_size(&self) -> usize {
        self.size
    }

    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        Ok(codec::encode_records(&self.records, out)?)
    }
}

/// Blocks, one at a time.
pub(crate) type Blocks = Box<dyn Iterator<Item = Result<Block>>>;

/// Reads stored blocks on the task's thread.
pub(crate) fn wait_for_each(mut blocks: StoredBlocks, task: &TaskContext) -> Blocks {
    let task = task.clone();
    Box::new(std::iter::from_fn(move || {
        let next = task.block_on(blocks.next()).transpose()?;
        Some(next.and_then(|block| Ok(block?)))
    }))
}

impl<T: Data> Stream<T> {
    /// Lends the records of unencoded blocks, and decodes the others.
    pub(crate) fn from_blocks(blocks: Blocks) -> Self {
        let mut blocks = blocks.peekable();
        Self::concat(move || {
            let Some(block) = blocks.next().transpose()? else { return Ok(None) };
            Ok(Some(match block.into_shared::<Chunk<T>>() {
                Ok(chunk) => {
                    // Only while they are small, since looking ahead holds one more.
                    let next = if chunk.size <= 2 * MAX_HEAP_BYTES { blocks.peek() } else { None };
                    let next = next.and_then(|next| next.as_ref().ok()?.as_shared::<Chunk<T>>());
                    Self::from_chunk(chunk, next.map(|next| Upcoming::at(&next.records)))
                }
                Err(encoded) => Self::decoding(encoded.payload()?, encoded.records() as usize),
            }))
        })
    }

    /// Lends the records, unless nobody else has them and cloning would cost.
    pub(crate) fn from_chunk(mut chunk: Arc<Chunk<T>>, then: Option<Upcoming>) -> Self {
        match Arc::get_mut(&mut chunk) {
            Some(own) if needs_drop::<T>() => Self::from_vec(std::mem::take(&mut own.records)),
            _ => Self::new(Lending { range: 0..chunk.records.len(), records: chunk, then }),
        }
    }

    /// The `count` records that `bytes` encode, decoded as they are wanted.
    pub(crate) fn decoding(bytes: Bytes, count: usize) -> Self {
        let mut reader = codec::RecordReader::new(bytes, count);
        Self::from_feed(move |limit, outlet| Ok(reader.feed(limit, outlet)?))
    }

    /// The next records as a block of about `bytes`, or `None` at the end.
    pub(crate) fn next_block(&mut self, bytes: usize) -> Result<Option<Block>> {
        let most = (bytes / size_of::<T>().max(1)).max(1);
        self.measure_heap();
        let (mut records, mut size) = (Vec::new(), 0);
        while size < bytes
            && records.len() < most
            && let Some(batch) = self.next_batch_of(most - records.len())?
        {
            let start = records.len();
            if start >= most / 16 {
                records.reserve_exact(most - start);
            }
            batch.append_to(&mut records);
            size += size_of_val(&records[start..]) + heap_of(&records[start..]);
        }
        records.shrink_to_fit();
        Ok((!records.is_empty()).then(|| Chunk::block(records)))
    }
}

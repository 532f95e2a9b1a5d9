//! Lane buffers that encode each record as it arrives.
//!
//! A record that owns a few small allocations is dear to keep: each reader must clone it, and
//! freeing it long afterwards misses the cache. Encoding it while it is hot, and freeing it at
//! once, is faster and takes about a third of the memory.

use rdd_storage_api::{Block, FrameBuilder};

use crate::codec::{self, Encoder};
use crate::prefetch::prefetch;
use crate::{Data, Result};

const BLOCK_BYTES: usize = 16 << 10;

/// Whether records like these, which own `heap` bytes in all, are better kept encoded.
pub(super) fn pays<T: Data>(records: &[T], heap: usize) -> bool {
    let comes_back = || {
        let mut bytes = Vec::new();
        codec::encode_records(records, &mut bytes).is_ok()
            && codec::decode_records::<T>(&bytes, records.len()).is_ok()
    };
    (16..=1024).contains(&(heap / records.len().max(1))) && comes_back()
}

pub(super) struct EncodedLanes {
    open: Vec<Option<Lane>>,
    full: Vec<(u32, Block)>,
}

struct Lane {
    /// Its buffer is with the encoder.
    frame: FrameBuilder,
    encoder: Encoder,
    records: u64,
}

impl Lane {
    #[cold]
    fn new(capacity: usize) -> Self {
        let mut frame = FrameBuilder::with_capacity(capacity);
        Self { encoder: Encoder::new(std::mem::take(frame.buffer())), frame, records: 0 }
    }

    #[cold]
    fn finish(mut self) -> Block {
        *self.frame.buffer() = self.encoder.into_bytes();
        self.frame.finish(self.records)
    }
}

impl EncodedLanes {
    pub(super) fn new(lanes: usize) -> Self {
        Self { open: std::iter::repeat_with(|| None).take(lanes).collect(), full: Vec::new() }
    }

    /// Adds a record to a lane, and says how many more bytes are held.
    pub(super) fn push<T: Data>(&mut self, record: &T, number: u32) -> Result<usize> {
        /// A block ends while there is still room for most records, so its buffer does not grow.
        const SLACK: usize = 512;
        let slot = &mut self.open[number as usize];
        let before = slot.as_ref().map_or(0, |lane| lane.encoder.bytes().capacity());
        let lane = slot.get_or_insert_with(|| Lane::new(0));
        lane.encoder.record(record).map_err(codec::CodecError::of::<T>)?;
        lane.records += 1;
        let bytes = lane.encoder.bytes();
        let mut grown = bytes.capacity() - before;
        prefetch(bytes.as_ptr_range().end.wrapping_add(64));
        prefetch(bytes.as_ptr_range().end.wrapping_add(128));
        if bytes.len() + SLACK >= BLOCK_BYTES {
            let next = Lane::new(BLOCK_BYTES - Block::HEADER_LEN);
            self.full.push((number, std::mem::replace(lane, next).finish()));
            grown += BLOCK_BYTES;
        }
        Ok(grown)
    }

    pub(super) fn drain(&mut self) -> Vec<(u32, Block)> {
        let open =
            (0..).zip(&mut self.open).filter_map(|(number, slot)| Some((number, slot.take()?)));
        let used = open.filter(|(_, lane)| lane.records > 0);
        self.full.extend(used.map(|(number, lane)| (number, lane.finish())));
        std::mem::take(&mut self.full)
    }
}

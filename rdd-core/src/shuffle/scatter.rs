//! Buffers that gather records by lane.

use std::mem::needs_drop;

use rdd_storage_api::{Block, Reservation};

use super::encoded::{self, EncodedLanes};
use crate::chunk::{Chunk, heap_of};
use crate::heap::Growth;
use crate::prefetch::prefetch;
use crate::stream::{Batch, MAX_HEAP_BYTES};
use crate::{Data, Result, TaskContext};

/// A lane's buffer starts this small, since a sparse shuffle has many that get next to nothing.
const FIRST_BYTES: usize = 128;
/// It grows to this and is then set aside, so that no record is copied again. Each block costs
/// a few microseconds, so it is the larger size if the limit leaves every lane room for several.
const BLOCK_BYTES: (usize, usize) = (16 << 10, 32 << 10);
/// Reserving in steps keeps the pool's lock out of the loop.
const RESERVATION_STEP: usize = 128 << 10;

/// Fewer records than this are not worth the trial of encoding them.
const RECORDS_BEFORE_ENCODING: usize = 8 << 10;

pub(crate) struct Scatter<T> {
    /// Takes the place of `open` once that is found to pay.
    encoded: Option<EncodedLanes>,
    /// How many more records until that is decided, unless it has been.
    until_decision: Option<usize>,
    open: Vec<Vec<T>>,
    full: Vec<(u32, Vec<T>)>,
    block_bytes: usize,
    bytes: usize,
    growth: Growth,
    /// The `bytes` that `growth` knows of.
    noted_bytes: usize,
    limit: usize,
    reservation: Reservation,
}

impl<T: Data> Scatter<T> {
    /// Buffers for `lanes` lanes, which ask to be emptied once they hold `limit` bytes.
    pub(crate) fn new(lanes: usize, limit: usize, task: &TaskContext) -> Self {
        let open = std::iter::repeat_with(Vec::new).take(lanes).collect();
        let reservation = task.memory().reserve("shuffle buffers");
        let until_decision = needs_drop::<T>().then_some(RECORDS_BEFORE_ENCODING);
        Self {
            encoded: None,
            until_decision,
            open,
            full: Vec::new(),
            block_bytes: (limit / lanes / 4).clamp(BLOCK_BYTES.0, BLOCK_BYTES.1),
            bytes: 0,
            growth: Growth::new(task),
            noted_bytes: 0,
            limit,
            reservation,
        }
    }

    /// Keeps all records as they are, for a caller that has its own encoding. Blocks stay small,
    /// since those are decoded whole and outside the budget.
    pub(crate) fn never_encode(&mut self) {
        (self.until_decision, self.block_bytes) = (None, BLOCK_BYTES.0);
    }

    /// Adds each record to its lane. Says whether there is room for more.
    pub(crate) fn push_all(&mut self, records: Batch<'_, T>, lanes: &[u32]) -> Result<bool> {
        assert_eq!(records.len(), lanes.len(), "every record needs a lane");
        match self.is_encoding() {
            true => self.encode_all(records.iter(), lanes)?,
            false => self.keep_all(records.into_vec(), lanes),
        }
        self.growth.note(self.bytes - std::mem::replace(&mut self.noted_bytes, self.bytes));
        Ok(self.bytes < self.limit
            && (self.bytes <= self.reservation.size()
                || self.reservation.try_resize(self.bytes + RESERVATION_STEP).is_ok()))
    }

    /// Whether records are encoded as they come, so that showing them is enough.
    pub(crate) fn is_encoding(&self) -> bool {
        needs_drop::<T>() && self.encoded.is_some()
    }

    pub(crate) fn encode_all<'a>(
        &mut self,
        records: impl IntoIterator<Item = &'a T>,
        lanes: &[u32],
    ) -> Result<()> {
        let encoded = self.encoded.as_mut().expect("the caller asked `is_encoding`");
        for (record, &lane) in records.into_iter().zip(lanes) {
            self.bytes += encoded.push(record, lane)?;
        }
        Ok(())
    }

    fn keep_all(&mut self, records: Vec<T>, lanes: &[u32]) {
        let heap = heap_of(&records);
        if needs_drop::<T>()
            && let Some(left) = self.until_decision
        {
            self.until_decision = left.checked_sub(records.len());
            if self.until_decision.is_none() && encoded::pays(&records, heap) {
                self.encoded = Some(EncodedLanes::new(self.open.len()));
            }
        }
        self.bytes += heap;
        let by_heap = MAX_HEAP_BYTES / (heap / records.len().max(1)).max(1);
        let most = (self.block_bytes / size_of::<T>().max(1)).min(by_heap).max(1);
        let Self { open, full, bytes, .. } = self;
        let mut records = records.into_iter();
        // As for a hot key or sorted input. Pushed singly, each would wait for the last.
        if let [lane, .., last] = *lanes
            && lane == last
            && lanes.iter().fold(true, |all, &other| all & (other == lane))
        {
            let buffer = &mut open[lane as usize];
            while records.len() > 0 {
                if buffer.len() == buffer.capacity() {
                    *bytes += make_room(buffer, most, lane, full);
                }
                buffer.extend(records.by_ref().take(buffer.capacity() - buffer.len()));
            }
            return;
        }
        for &lane in lanes {
            let buffer = &mut open[lane as usize];
            // There are too many streams of writes for the hardware to foresee.
            let next = buffer.as_ptr_range().end.wrapping_add(1).wrapping_byte_add(64);
            for line in 0..size_of::<T>().div_ceil(64).min(4) {
                prefetch(next.wrapping_byte_add(64 * line));
            }
            if buffer.len() == buffer.capacity() {
                *bytes += make_room(buffer, most, lane, full);
            }
            // With no call left between taking a record and pushing it, it is copied only once.
            assert!(buffer.len() < buffer.capacity(), "room was just made");
            let Some(record) = records.next() else { break };
            buffer.push(record);
        }
    }

    /// Empties the buffers into blocks, in the order of their lanes.
    pub(crate) fn drain(&mut self) -> impl Iterator<Item = (u32, Block)> + use<T> {
        let mut buffers = std::mem::take(&mut self.full);
        let used = (0..).zip(&mut self.open).filter(|(_, buffer)| !buffer.is_empty());
        buffers.extend(used.map(|(lane, buffer)| (lane, std::mem::take(buffer))));
        let blocks = buffers.into_iter().map(|(lane, mut records)| {
            if records.len() < records.capacity() / 2 {
                records.shrink_to_fit();
            }
            (lane, Chunk::block(records))
        });
        let mut blocks: Vec<(u32, Block)> = blocks.collect();
        blocks.extend(self.encoded.iter_mut().flat_map(EncodedLanes::drain));
        (self.bytes, self.noted_bytes) = (0, 0);
        hand_over(blocks, self.reservation.split(usize::MAX))
    }
}

/// Whoever takes a block pays for it from then on.
fn hand_over(
    mut blocks: Vec<(u32, Block)>,
    mut reservation: Reservation,
) -> impl Iterator<Item = (u32, Block)> {
    blocks.sort_by_key(|&(lane, _)| lane);
    let mut handed_over = 0;
    blocks.into_iter().inspect(move |(_, block)| {
        handed_over += block.size();
        if handed_over >= RESERVATION_STEP {
            reservation.shrink(std::mem::take(&mut handed_over));
        }
    })
}

/// Grows or replaces a buffer that is full, and says how many bytes that took.
#[cold]
#[inline(never)]
fn make_room<T>(
    buffer: &mut Vec<T>,
    most: usize,
    lane: u32,
    full: &mut Vec<(u32, Vec<T>)>,
) -> usize {
    let held = buffer.len();
    if held >= most {
        full.push((lane, std::mem::replace(buffer, Vec::with_capacity(most))));
        return most * size_of::<T>();
    }
    let more = (held * 4).max(FIRST_BYTES / size_of::<T>().max(1)).clamp(1, most) - held;
    buffer.reserve_exact(more);
    more * size_of::<T>()
}

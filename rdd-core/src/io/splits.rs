//! Cuts a list of files into partitions, keeping their order.

use std::ops::Range;

use super::{FileRange, InputFile};

const MIN_PARTITION_BYTES: u64 = 1 << 20;
const MAX_PARTITION_BYTES: u64 = 128 << 20;
/// Enough to even out tasks of unequal speed.
const PARTITIONS_PER_CORE: u64 = 4;
/// From this size on, waiting for a last task costs more than a few more tasks do.
const TAPERED_FROM_BYTES: u64 = 16 << 20;
/// Opening a file costs about as much as reading this many bytes.
const OPENING_COST: u64 = 16 << 10;
/// About how much more work a compressed byte is than a plain one.
const COMPRESSED_COST: u64 = 4;

/// About how many bytes the file holds once it is decompressed.
pub(super) fn content_size(file: &InputFile) -> u64 {
    file.size.saturating_mul(if file.compression().is_some() { COMPRESSED_COST } else { 1 })
}

fn default_count(bytes: u64, cores: u64) -> u64 {
    let worthwhile = (bytes / MIN_PARTITION_BYTES).min(cores * PARTITIONS_PER_CORE);
    let whole_rounds = if worthwhile > cores { worthwhile / cores * cores } else { worthwhile };
    match bytes.div_ceil(MAX_PARTITION_BYTES) {
        needed if needed > whole_rounds.max(1) => needed.next_multiple_of(cores),
        _ => whole_rounds.max(1),
    }
}

/// Partitions of equal size, measured in quarters. With few rounds, the last is cut into halves and
/// then quarters, so that cores of unequal speed still end together.
struct Cuts {
    quarters: u128,
    /// How many partitions' worth is cut smaller.
    tapered: u128,
}

impl Cuts {
    /// The quarters of the partition that holds this one.
    fn around(&self, quarter: u128) -> Range<u128> {
        let width = match self.quarters - quarter {
            left if left <= 2 * self.tapered => 1,
            left if left <= 4 * self.tapered => 2,
            _ => 4,
        };
        let first = quarter / width * width;
        first..first + width
    }
}

/// Lays the files end to end and cuts them. A file that cannot be split goes whole to the partition
/// that holds its middle. No partition is empty.
pub(super) fn plan(
    files: Vec<InputFile>,
    is_splittable: bool,
    cores: usize,
    min_partitions: usize,
) -> Vec<Vec<FileRange>> {
    let bytes: u64 = files.iter().map(content_size).sum();
    let openings = OPENING_COST * (files.len() as u64).saturating_sub(1);
    let cores = cores.max(1) as u64;
    let count = default_count(bytes + openings, cores).max(min_partitions as u64);
    let tapers = min_partitions <= 1
        && cores > 1
        && count == cores * PARTITIONS_PER_CORE
        && bytes / count >= TAPERED_FROM_BYTES;
    let cuts =
        Cuts { quarters: 4 * u128::from(count), tapered: if tapers { cores.into() } else { 0 } };
    // Cuts that fell on the cost of opening would be lost, and the minimum with them.
    let opening_cost = if min_partitions > 1 { 0 } else { OPENING_COST.min(openings) };
    let weight = |file: &InputFile| (content_size(file) + opening_cost).max(1);
    let total = u128::from(files.iter().map(weight).sum::<u64>());
    let partition_at = |position: u64| cuts.around(u128::from(position) * cuts.quarters / total);
    let start_of = |quarter: u128| (quarter * total).div_ceil(cuts.quarters) as u64;

    let mut partitions: Vec<Vec<FileRange>> = Vec::new();
    let mut current = None;
    let mut add = |partition: u128, range: FileRange| match partitions.last_mut() {
        Some(ranges) if current == Some(partition) => ranges.push(range),
        _ => {
            current = Some(partition);
            partitions.push(vec![range]);
        }
    };
    let (mut position, one_each) = (0, min_partitions >= files.len());
    for (index, file) in files.into_iter().enumerate() {
        let file_weight = weight(&file);
        if file.size > 0 && file.compression().is_none() && is_splittable {
            let mut start = 0;
            while start < file.size {
                let partition = partition_at(position + start);
                let end = (start_of(partition.end) - position).min(file.size);
                add(partition.start, FileRange { file: file.clone(), bytes: start..end });
                start = end;
            }
        } else {
            let own = cuts.quarters + index as u128;
            let partition =
                if one_each { own } else { partition_at(position + file_weight / 2).start };
            add(partition, FileRange { bytes: 0..file.size, file });
        }
        position += file_weight;
    }
    partitions
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    fn sizes(files: &[(&str, u64)], cores: usize, min_partitions: usize) -> Vec<u64> {
        let files = files.iter().map(|&(path, size)| InputFile { path: path.into(), size });
        let partitions = plan(files.collect(), true, cores, min_partitions);
        let size =
            |ranges: &Vec<FileRange>| ranges.iter().map(|r| r.bytes.end - r.bytes.start).sum();
        partitions.iter().map(size).collect()
    }

    #[test]
    fn a_large_file_gives_each_core_four_equal_partitions() {
        assert_eq!(sizes(&[("a", 80 * MIB)], 2, 1), [10 * MIB; 8]);
        assert_eq!(sizes(&[("a", 800 * MIB)], 2, 8), [100 * MIB; 8]);
    }

    #[test]
    fn the_last_round_of_long_tasks_is_cut_smaller() {
        let expected = [100, 100, 100, 100, 100, 100, 50, 50, 25, 25, 25, 25].map(|n| n * MIB);
        assert_eq!(sizes(&[("a", 800 * MIB)], 2, 1), expected);
        let of_two = sizes(&[("a", 130 * MIB), ("b", 670 * MIB)], 2, 1);
        assert_eq!(
            of_two.iter().map(|size| (size + MIB / 2) / MIB * MIB).collect::<Vec<_>>(),
            expected
        );
    }

    #[test]
    fn partitions_stay_under_128_mib_in_whole_rounds() {
        assert_eq!(sizes(&[("a", 1200 * MIB)], 2, 1), [120 * MIB; 10]);
        assert_eq!(sizes(&[("a", 1100 * MIB)], 2, 1), [110 * MIB; 10]);
    }

    #[test]
    fn small_files_share_a_partition() {
        assert_eq!(sizes(&[("a", 100); 20], 8, 1), [2000]);
    }

    #[test]
    fn a_minimum_cuts_down_to_single_bytes_but_never_inside_a_compressed_file() {
        assert_eq!(sizes(&[("a", 3)], 2, 64), [1, 1, 1]);
        assert_eq!(sizes(&[("a.gz", 900), ("b.gz", 1), ("c.gz", 1)], 2, 3), [900, 1, 1]);
    }
}

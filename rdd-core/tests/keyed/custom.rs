use std::cmp::Ordering;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rdd_core::operator::Determinism;
use rdd_core::{Aggregator, BoxError, Serializer};
use rdd_shuffle_api::{
    BlockSource, MapStatus, ShuffleError, ShuffleManager, ShuffleWriteProcessor,
    StandardWriteProcessor, WriteRequest, async_trait,
};
use serde::{Deserialize, Serialize};

use super::*;

fn strict() -> Setup {
    Setup::new(256 << 20, true)
}

fn three_keys(setup: &Setup) -> Rdd<(u32, u32)> {
    setup.ctx.parallelize((0..90).map(|n| (n % 3, 1)), 2)
}

const SUMS: [(u32, u32); 3] = [(0, 30), (1, 30), (2, 30)];

#[derive(Clone, Serialize, Deserialize)]
struct Sum;

impl Aggregator<u32> for Sum {
    type Combined = u32;

    fn create(&self, value: u32) -> u32 {
        value
    }

    fn add(&self, sum: u32, value: u32) -> u32 {
        sum + value
    }

    fn merge(&self, a: u32, b: u32) -> u32 {
        a + b
    }
}

// SHF-08
#[test]
fn a_shuffle_chooses_whether_to_combine_on_the_map_side() {
    let setup = strict();
    assert_eq!(sorted(&three_keys(&setup).shuffle(2).aggregate(Sum)), SUMS);
    assert_eq!(setup.records_shuffled(), 6);
    assert_eq!(sorted(&three_keys(&setup).shuffle(2).aggregate_without_map_side(Sum)), SUMS);
    assert_eq!(setup.records_shuffled(), 90);
    assert_eq!(three_keys(&setup).group_by_key().count().unwrap(), 3);
    assert_eq!(setup.records_shuffled(), 90);
}

// SHF-08
#[test]
fn map_side_combining_stops_when_it_does_not_pay() {
    const KEYS: u32 = 100_000;
    let setup = Setup::new(256 << 20, false);
    let sums = setup.ctx.parallelize((0..2 * KEYS).map(|n| (n % KEYS, 1u32)), 1).shuffle(1);
    assert_eq!(sums.aggregate(Sum).filter(|pair| pair.1 == 2).count().unwrap(), u64::from(KEYS));
    assert_eq!(setup.records_shuffled(), u64::from(2 * KEYS));
}

// SHF-09, RDD-19
#[test]
fn a_key_ordering_sorts_each_partition_and_makes_an_aggregate_determinate() {
    let setup = strict();
    let shuffle = || three_keys(&setup).shuffle(1).key_ordering(|a, b| b.cmp(a));
    let (sums, pairs) = (shuffle().aggregate(Sum), shuffle().pairs());
    assert_eq!(sums.collect().unwrap(), [(2, 30), (1, 30), (0, 30)]);
    assert_eq!(pairs.collect().unwrap(), [[(2, 1); 30], [(1, 1); 30], [(0, 1); 30]].concat());
    assert_eq!(sums.erased().determinism().unwrap(), Determinism::Determinate);
    assert_eq!(pairs.erased().determinism().unwrap(), Determinism::Unordered);
}

/// One byte for each number, so it fails on any above 255.
#[derive(Serialize, Deserialize)]
struct Bytes;

impl Serializer<(u32, u32)> for Bytes {
    fn encode(&self, pairs: &[(u32, u32)], out: &mut Vec<u8>) -> Result<(), BoxError> {
        for &(key, value) in pairs {
            out.extend([u8::try_from(key)?, u8::try_from(value)?]);
        }
        Ok(())
    }

    fn decode(&self, bytes: &[u8], _count: usize) -> Result<Vec<(u32, u32)>, BoxError> {
        Ok(bytes.chunks(2).map(|pair| (pair[0].into(), pair[1].into())).collect())
    }
}

#[test]
fn a_shuffle_can_have_its_own_serializer() {
    for setup in [strict(), Setup::new(256 << 20, false)] {
        assert_eq!(sorted(&three_keys(&setup).shuffle(2).serializer(Bytes).aggregate(Sum)), SUMS);
        let large = setup.ctx.parallelize([(1u32, 256u32)], 1).shuffle(2).serializer(Bytes);
        let error = large.aggregate(Sum).count().unwrap_err();
        let cause = u8::try_from(256u32).unwrap_err().to_string();
        assert!(error.to_string().contains(&cause), "{error}");
        assert_eq!(error.kind(), ErrorKind::Codec);
    }
}

/// Writes only the blocks of one reducer, to show that it ran.
#[derive(Debug, Serialize, Deserialize)]
struct OnlyReducer(u32);

#[typetag::serde(name = "only-reducer")]
#[async_trait(?Send)]
impl ShuffleWriteProcessor for OnlyReducer {
    async fn write(
        &self,
        manager: &dyn ShuffleManager,
        request: WriteRequest,
        source: &mut BlockSource<'_>,
    ) -> Result<MapStatus, ShuffleError> {
        let mut kept = source.filter(|next| next.as_ref().map_or(true, |(to, _)| *to == self.0));
        StandardWriteProcessor.write(manager, request, &mut kept).await
    }
}

#[test]
fn a_write_processor_replaces_the_standard_one_for_its_shuffle_alone() {
    let setup = strict();
    let by_key = || rdd_core::RangePartitioner::from_bounds(vec![0, 1], true);
    let filtered = three_keys(&setup).shuffle(by_key()).write_processor(OnlyReducer(1)).pairs();
    assert_eq!(filtered.collect().unwrap(), [(1, 1); 30]);
    assert_eq!(three_keys(&setup).shuffle(by_key()).pairs().count().unwrap(), 90);
}

/// [`Bytes`] and [`Sum`], counting the records that have been decoded and not yet added.
#[derive(Clone, Serialize, Deserialize)]
struct Watched;

static WAITING: AtomicUsize = AtomicUsize::new(0);
static MOST_WAITING: AtomicUsize = AtomicUsize::new(0);

impl Serializer<(u32, u32)> for Watched {
    fn encode(&self, pairs: &[(u32, u32)], out: &mut Vec<u8>) -> Result<(), BoxError> {
        Bytes.encode(pairs, out)
    }

    fn decode(&self, bytes: &[u8], count: usize) -> Result<Vec<(u32, u32)>, BoxError> {
        MOST_WAITING.fetch_max(WAITING.fetch_add(count, Relaxed) + count, Relaxed);
        Bytes.decode(bytes, count)
    }
}

impl Aggregator<u32> for Watched {
    type Combined = u32;

    fn create(&self, value: u32) -> u32 {
        self.add(0, value)
    }

    fn add(&self, sum: u32, value: u32) -> u32 {
        WAITING.fetch_sub(1, Relaxed);
        sum + value
    }

    fn merge(&self, a: u32, b: u32) -> u32 {
        a + b
    }
}

// STO-15
#[test]
fn blocks_of_a_custom_serializer_are_decoded_only_as_they_are_needed() {
    const COUNT: u32 = 50_000;
    let pairs = strict().ctx.range(0..COUNT, 1).map(|_| (0u32, 1u32));
    let sums = pairs.shuffle(1).serializer(Watched).aggregate_without_map_side(Watched);
    assert_eq!(sums.collect().unwrap(), [(0, COUNT)]);
    let most = MOST_WAITING.load(Relaxed);
    assert!(most < COUNT as usize / 10, "{most} records were held decoded, outside the budget");
}

/// Ordered by its rank alone, though `==` also looks at the name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Ranked {
    rank: u32,
    name: u32,
}

impl Ord for Ranked {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank.cmp(&other.rank)
    }
}

impl PartialOrd for Ranked {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

// RDD-13
#[test]
fn range_bounds_go_by_the_order_of_keys_alone() {
    let ranked = strict().ctx.range(0..1000u32, 2).key_by(|&name| Ranked { rank: name % 2, name });
    let by_rank = ranked.sort_by_key_with(true, 8).map(|(key, _)| key.rank);
    assert_eq!(by_rank.glom().collect().unwrap(), [[0; 500], [1; 500]]);
    let bounds = [0, 1].map(|name| Ranked { rank: 7, name }).to_vec();
    assert_eq!(rdd_core::RangePartitioner::from_bounds(bounds, true).bounds().len(), 1);
}

//! The yardstick's subject: its nine workloads, with default settings and nothing tuned.

#![forbid(unsafe_code)]

use std::hint::black_box;
use std::path::Path;
use std::sync::Arc;

use compact_str::CompactString;
use rdd_bench::checksum::{SortedRun, mix, word_term};
use rdd_bench::kmeans::{Centres, DIMS, K, Point, Totals};
use rdd_bench::pagerank::{INITIAL_RANK, damp};
use rdd_bench::{kmeans, pagerank, pairs, records, sum};
use rdd_engine_local::prelude::*;
use serde::{Deserialize, Serialize};

/// Parsing is costly, so what a small budget cannot hold is better read back than recomputed.
const MEMORY_AND_DISK: StorageLevel = StorageLevel::MEMORY_AND_DISK;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    rdd_bench::serve(&[
        ("wordcount", wordcount),
        ("logmine", logmine),
        ("reduce", reduce),
        ("group", group),
        ("join", join),
        ("sort", sort),
        ("pagerank", pagerank),
        ("kmeans", kmeans),
        ("tasks", tasks),
    ])
}

fn wordcount(ctx: &Context, data: &Path) -> Result<u64> {
    let words = ctx.text_file(data.join("words.txt")).flat_map_into(|line, words| {
        line.split_ascii_whitespace().for_each(|word| words.push((CompactString::new(word), 1)));
    });
    sum(&words.reduce_by_key(|a, b| a + b).map(|(word, count)| word_term(&word, count)))
}

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    time: u64,
    is_error: bool,
    service: CompactString,
    status: u32,
    latency: u32,
    message: Box<str>,
}

fn parse_if_kept(line: &str) -> Option<Entry> {
    let mut fields = line.splitn(6, ['\t']);
    let (time, level) = (fields.next()?, fields.next()?);
    if level != "ERROR" && level != "WARN" {
        return None;
    }
    Some(Entry {
        time: time.parse().ok()?,
        is_error: level == "ERROR",
        service: fields.next()?.into(),
        status: fields.next()?.parse().ok()?,
        latency: fields.next()?.parse().ok()?,
        message: fields.next()?.into(),
    })
}

fn logmine(ctx: &Context, data: &Path) -> Result<u64> {
    let lines = ctx.text_file(data.join("log.txt"));
    let entries = lines.filter_map_ref(|line| parse_if_kept(line)).persist(MEMORY_AND_DISK)?;
    let queries = [
        entries.filter(|e| e.is_error),
        entries.filter(|e| e.service == "payments"),
        entries.filter(|e| e.status >= 500),
        entries.filter(|e| e.latency > 2_000),
        entries.filter(|e| e.time % 3_600_000 < 600_000),
        entries.filter(|e| !e.is_error && e.service == "search" && e.latency > 500),
        entries.filter(|e| e.message.contains("timeout")),
        entries.filter(|e| e.is_error && e.message.contains("disk")),
        entries.filter(|e| e.message.starts_with("connection")),
        entries.filter(|e| e.message.ends_with("retrying")),
    ];
    (1..).zip(&queries).map(|(number, matches)| Ok(mix(number, matches.count()?))).sum()
}

fn reduce(ctx: &Context, data: &Path) -> Result<u64> {
    let sums = pairs(ctx, &data.join("pairs.bin")).reduce_by_key(|a, b| a + b);
    sum(&sums.map(|(key, sum)| mix(key, sum)))
}

fn group(ctx: &Context, data: &Path) -> Result<u64> {
    sum(&pairs(ctx, &data.join("skewed.bin")).group_by_key().map(|(key, mut values)| {
        let middle = (values.len() - 1) / 2;
        mix(key, *values.select_nth_unstable(middle).1)
    }))
}

fn join(ctx: &Context, data: &Path) -> Result<u64> {
    let rows = pairs(ctx, &data.join("left.bin")).join(&pairs(ctx, &data.join("right.bin")));
    sum(&rows.map(|(key, (left, right))| mix(key + left, right)))
}

#[derive(Clone, Serialize, Deserialize)]
struct Record(#[serde(with = "serde_bytes")] [u8; 100]);

fn sort(ctx: &Context, data: &Path) -> Result<u64> {
    let records = ctx.binary_records(data.join("records.bin")).map(Record);
    let sorted = records.sort_by(|Record(bytes)| {
        u128::from_be_bytes(*bytes.first_chunk().expect("a record has 100 bytes")) >> 48
    });
    let runs = sorted.map_partitions(|records| {
        let mut run = SortedRun::default();
        records.for_each(|record| run.push(black_box(&record.0)));
        [(run.len, run.tags, run.checksum)]
    });
    let runs = runs.collect()?.into_iter();
    let runs = runs.map(|(len, tags, checksum)| SortedRun { len, tags, checksum });
    Ok(runs.fold(SortedRun::default(), SortedRun::followed_by).checksum)
}

fn pagerank(ctx: &Context, data: &Path) -> Result<u64> {
    let edges = ctx.binary_records(data.join("edges.bin")).map_ref(records::edge);
    let links = edges.group_by_key().map_values(Arc::<[u32]>::from).cache()?;
    let mut ranks = links.map_values(|_| INITIAL_RANK);
    for _ in 0..pagerank::ITERATIONS {
        let shares = links.join(&ranks).flat_map_into(|(_, (targets, rank)), shares| {
            let share = rank / targets.len() as u64;
            shares.extend(targets.iter().map(|&target| (target, share)));
        });
        ranks = shares.reduce_by_key(|a, b| a + b).map_values(damp);
    }
    sum(&ranks.map(|(vertex, rank)| mix(vertex.into(), rank)))
}

fn assign(centres: &Centres, totals: &mut Totals, point: &Point) {
    // With `pow(2)`, Rust 1.100 makes this loop three times slower.
    let distance = |c: usize| -> i32 {
        (0..DIMS).map(|d| point[d] - centres[c][d]).map(|gap| gap * gap).sum()
    };
    let total = &mut totals[(0..K).min_by_key(|&c| distance(c)).unwrap_or(0)];
    total.iter_mut().zip(point).for_each(|(sum, &x)| *sum += x as u64);
    total[DIMS] += 1;
}

fn kmeans(ctx: &Context, data: &Path) -> Result<u64> {
    let file = data.join("points.bin");
    let points = ctx.binary_records(&file).map_ref(records::point).cache()?;
    let (mut centres, mut totals) = (kmeans::initial_centres(&file), Totals::default());
    for _ in 0..kmeans::ITERATIONS {
        (_, totals) = points.aggregate_ref(
            (centres, Totals::default()),
            |(centres, totals), point| assign(centres, totals, point),
            |(_, totals), (_, other)| kmeans::merge(totals, &other),
        )?;
        kmeans::recentre(&mut centres, &totals);
    }
    Ok(kmeans::checksum(&centres, &totals))
}

fn tasks(ctx: &Context, data: &Path) -> Result<u64> {
    let sizes = std::fs::read_to_string(data.join("tasks.txt"))?;
    let (tasks, jobs) = sizes.trim().split_once(' ').ok_or(Error::user("expected two numbers"))?;
    let job = |number: u64, tasks: u64| {
        let indexes = ctx.parallelize((0..tasks).map(|task| (number, task)), tasks as usize);
        sum(&indexes.map(|(number, task)| mix(number, task)))
    };
    let small_jobs = (1..=jobs.parse().map_err(Error::user)?).map(|number| job(number, 2));
    Ok(job(0, tasks.parse().map_err(Error::user)?)? + small_jobs.sum::<Result<u64>>()?)
}

//! Times reading each format, beside a plain one-thread loop over the same library.
//!
//! `read_speed FLIGHTS.parquet [FOLDER]` takes `flights-3m.parquet` of the vega-datasets package,
//! and writes it as CSV and JSON Lines too, into `FOLDER` if they are to be kept. Every reader makes
//! each record and sums its numbers.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::Instant;

use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use rdd_core::BoxError;
use rdd_engine_local::prelude::*;
use rdd_formats::prelude::*;
use serde::{Deserialize, Serialize};

const RUNS: usize = 21;

#[derive(Clone, Serialize, Deserialize)]
struct Flight {
    delay: i64,
    distance: i64,
    origin: String,
    destination: String,
}

fn weight(flight: Flight) -> i64 {
    flight.delay + flight.distance + (flight.origin.len() + flight.destination.len()) as i64
}

fn csv_loop(path: &Path) -> Result<i64, BoxError> {
    csv::Reader::from_path(path)?.into_deserialize().map(|flight| Ok(weight(flight?))).sum()
}

fn json_loop(path: &Path) -> Result<i64, BoxError> {
    let (mut lines, mut line, mut sum) = (BufReader::new(File::open(path)?), String::new(), 0);
    while lines.read_line(&mut line)? > 0 {
        sum += weight(serde_json::from_str(&line)?);
        line.clear();
    }
    Ok(sum)
}

fn parquet_loop(path: &Path) -> Result<i64, BoxError> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(path)?)?;
    let columns = ["delay", "distance", "origin", "destination"];
    let projection = ProjectionMask::columns(builder.parquet_schema(), columns);
    let mut sum = 0;
    for batch in builder.with_projection(projection).build()? {
        let flights: Vec<Flight> = serde_arrow::from_record_batch(&batch?)?;
        sum += flights.into_iter().map(weight).sum::<i64>();
    }
    Ok(sum)
}

/// The best time in seconds, and the answer.
fn time(read: impl Fn() -> Result<i64, BoxError>) -> Result<(f64, i64), BoxError> {
    let mut best = (f64::INFINITY, 0);
    for _ in 0..RUNS {
        let (start, sum) = (Instant::now(), read()?);
        best = (best.0.min(start.elapsed().as_secs_f64()), sum);
    }
    Ok(best)
}

fn main() -> Result<(), BoxError> {
    let path = std::env::args_os().nth(1).ok_or("usage: read_speed FLIGHTS.parquet [FOLDER]")?;
    let (ctx, temporary) = (Context::from_env()?, tempfile::tempdir()?);
    let folder = std::env::args_os().nth(2).map_or(temporary.path().to_owned(), PathBuf::from);
    let flights = ctx.parquet_file::<Flight>(Path::new(&path));
    flights.coalesce(1).save_as_csv_file(folder.join("csv"))?;
    flights.coalesce(1).save_as_json_lines_file(folder.join("json"))?;
    let [csv, json] = ["csv/part-00000.csv", "json/part-00000.jsonl"].map(|name| folder.join(name));

    type Loop = fn(&Path) -> Result<i64, BoxError>;
    let formats: [(_, &Path, Loop, _); 3] = [
        ("CSV", &csv, csv_loop, ctx.csv_file(&csv)),
        ("JSON Lines", &json, json_loop, ctx.json_lines_file(&json)),
        ("Parquet", path.as_ref(), parquet_loop, flights),
    ];
    println!("format\tloop (s)\t{} threads (s)\tratio\tsum", ctx.default_parallelism());
    for (name, path, plain_loop, flights) in formats {
        let (plain, expected) = time(|| plain_loop(path))?;
        let (ours, sum) = time(|| Ok(flights.map(weight).reduce(|a, b| a + b)?))?;
        assert_eq!(sum, expected, "{name} gave another answer");
        println!("{name}\t{plain:.3}\t{ours:.3}\t{:.2}\t{sum}", plain / ours);
    }
    Ok(())
}

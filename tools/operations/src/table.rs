//! Timing one row, and printing it.

use std::cell::{OnceCell, RefCell};
use std::hint::black_box;
use std::time::Instant;

use rayon::prelude::*;
use rdd_core::Func;
use rdd_engine_local::prelude::*;

use crate::records::{Distribution, Family, Pair, RECORDS_PER_KEY};

/// What the command line asks for.
pub struct Options {
    /// A row runs if its name holds one of the comma-separated words of each.
    pub filters: Vec<String>,
    pub records: u64,
    pub with_rayon: bool,
}

pub struct Table {
    options: Options,
    /// Our time over rayon's, for each row that has both.
    ratios: RefCell<Vec<(f64, String)>>,
}

/// One kind of input. Its data is made when a row first wants it.
pub struct Case<'a, F: Family> {
    pub ctx: &'a Context,
    table: &'a Table,
    distribution: Distribution,
    data: OnceCell<Result<Inputs<F>>>,
}

/// The same records for rayon and as cached RDDs, so that no row pays for sending them.
pub struct Inputs<F: Family> {
    pub pairs: Vec<Pair<F>>,
    pub rdd: Rdd<Pair<F>>,
    /// One record for each of the lower half of the keys, to join with.
    pub lookup: Vec<Pair<F>>,
    pub lookup_rdd: Rdd<Pair<F>>,
}

impl Table {
    pub fn new(options: Options) -> Self {
        println!(
            "| operation | records | keys | ms | rayon ms | ratio |\n|---|---|---|--:|--:|--:|"
        );
        Self { options, ratios: RefCell::default() }
    }

    pub fn finish(self) -> Result<()> {
        let mut ratios = self.ratios.into_inner();
        ratios.sort_by(|a, b| b.0.total_cmp(&a.0));
        if let Some((worst, name)) = ratios.first() {
            let mean =
                ratios.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / ratios.len() as f64;
            let rows = ratios.len();
            println!("\n{rows} rows: geometric mean {:.2}, worst {worst:.2} ({name})", mean.exp());
        }
        Ok(())
    }
}

/// The answer, and the best time in milliseconds of as many runs as fit in a fifth of a second.
/// There are at least two, since the first may pay for fresh pages of memory.
pub fn best_of(run: &dyn Fn() -> Result<u64>) -> Result<(u64, f64)> {
    let (start, mut best) = (Instant::now(), f64::MAX);
    loop {
        let (this, is_first) = (Instant::now(), best == f64::MAX);
        let answer = run()?;
        best = best.min(this.elapsed().as_secs_f64());
        if !is_first && start.elapsed().as_secs_f64() > 0.2 {
            return Ok((answer, best * 1e3));
        }
    }
}

/// Takes every record by value, and counts them.
pub fn drain<T: 'static>(rdd: Rdd<T>) -> Result<u64> {
    rdd.map(|record| drop(black_box(record))).count()
}

/// The same for rayon.
pub fn drain_rayon(records: impl ParallelIterator) -> u64 {
    records.map(|record| drop(black_box(record))).count() as u64
}

type Ours<'a, F> = &'a dyn Fn(&Inputs<F>) -> Result<u64>;
type Theirs<'a, F> = &'a dyn Fn(&Inputs<F>) -> u64;

impl<'a, F: Family> Case<'a, F> {
    pub fn new(ctx: &'a Context, table: &'a Table, distribution: Distribution) -> Self {
        Self { ctx, table, distribution, data: OnceCell::new() }
    }

    /// How many the inputs have.
    pub fn partitions(&self) -> usize {
        4 * self.ctx.default_parallelism()
    }

    /// Times an operation beside rayon. Both give a count, and must agree.
    pub fn compare(&self, name: &str, ours: Ours<F>, rayon: Theirs<F>) -> Result<()> {
        self.row(name, ours, Some(rayon))
    }

    /// Times something that rayon has no counterpart of.
    pub fn time(&self, name: &str, ours: Ours<F>) -> Result<()> {
        self.row(name, ours, None)
    }

    fn row(&self, name: &str, ours: Ours<F>, rayon: Option<Theirs<F>>) -> Result<()> {
        let name = format!("{name} | {} | {}", F::NAME, self.distribution.name());
        let Options { filters, records, with_rayon } = &self.table.options;
        if !filters.iter().all(|words| words.split(',').any(|word| name.contains(word))) {
            return Ok(());
        }
        let inputs = self.data.get_or_init(|| Inputs::new(self, *records));
        let inputs = inputs.as_ref().map_err(Error::clone)?;
        // Freeing what the job held happens in the background, and counts as part of it.
        let (answer, time) = best_of(&|| ours(inputs).inspect(|_| self.ctx.local().await_idle()))?;
        let Some(rayon) = rayon.filter(|_| *with_rayon) else {
            println!("| {name} | {time:.3} | | |");
            return Ok(());
        };
        let (expected, other) = best_of(&|| Ok(rayon(inputs)))?;
        if answer != expected {
            return Err(Error::user(format!("{name}: we gave {answer}, and rayon {expected}")));
        }
        println!("| {name} | {time:.3} | {other:.3} | {:.2} |", time / other);
        self.table.ratios.borrow_mut().push((time / other, name));
        Ok(())
    }
}

impl<F: Family> Inputs<F> {
    fn new(case: &Case<F>, records: u64) -> Result<Self> {
        let (distribution, keys) = (case.distribution, (records / RECORDS_PER_KEY).max(2));
        let (pairs, rdd) =
            made(case, records, (distribution, keys), |&(distribution, keys), index| {
                (F::key(distribution.key(index, keys)), F::value(index))
            })?;
        let (lookup, lookup_rdd) =
            made(case, keys / 2, (), |(), key| (F::key(key), F::value(key)))?;
        Ok(Self { pairs, rdd, lookup, lookup_rdd })
    }
}

/// `count` records, here and on the executors.
fn made<F: Family, T: Data, S: Data>(
    case: &Case<F>,
    count: u64,
    settings: S,
    record: impl Func + Fn(&S, u64) -> T,
) -> Result<(Vec<T>, Rdd<T>)> {
    let here = (0..count).into_par_iter().map(|index| record(&settings, index)).collect();
    let settings = case.ctx.broadcast(settings);
    let rdd =
        case.ctx.range(0..count, case.partitions()).map(move |n| record(&settings, n)).cache()?;
    rdd.count()?;
    Ok((here, rdd))
}

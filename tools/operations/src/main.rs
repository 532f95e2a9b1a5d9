//! `cargo xtask operations [--records N] [--alone] [FILTER...]` times each operation under the
//! settings in the environment, beside a plain rayon version unless `--alone`. A row runs if its
//! name holds every filter; `a,b` is either.
//! `cargo xtask operations limits [FILTER]` times the engine at its extremes instead.

#![forbid(unsafe_code)]

mod files;
mod keyed;
mod limits;
mod narrow;
mod plain;
mod records;
mod stored;
mod table;

use std::num::NonZero;

use rdd_engine_local::prelude::*;

use records::{Distribution, Family, Integers, Nested, Strings};
use table::{Case, Options, Table};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1).peekable();
    if arguments.next_if_eq("limits").is_some() {
        return limits::run(arguments.next().as_ref());
    }
    let mut options = Options { filters: Vec::new(), records: 10_000_000, with_rayon: true };
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--alone" => options.with_rayon = false,
            "--records" => {
                let count = arguments.next().unwrap_or_default().parse::<NonZero<u64>>();
                options.records = count.map_err(|e| Error::user(e).context("--records"))?.get();
            }
            _ => options.filters.push(argument),
        }
    }
    let ctx = Context::builder().scheduling(|config| config.max_result_bytes = 8 << 30).build()?;
    let threads = rayon::ThreadPoolBuilder::new().num_threads(ctx.default_parallelism());
    threads.build_global().map_err(Error::user)?;
    let table = Table::new(options);
    family::<Integers>(&ctx, &table)?;
    narrow::numeric(&Case::new(&ctx, &table, Distribution::Uniform))?;
    family::<Strings>(&ctx, &table)?;
    family::<Nested>(&ctx, &table)?;
    table.finish()
}

fn family<F: Family>(ctx: &Context, table: &Table) -> Result<()> {
    for distribution in Distribution::ALL {
        let case = Case::<F>::new(ctx, table, distribution);
        keyed::run(&case)?;
        // The others never look at a key's value.
        if distribution == Distribution::Uniform {
            narrow::run(&case)?;
            stored::run(&case)?;
            files::run(&case)?;
        }
    }
    Ok(())
}

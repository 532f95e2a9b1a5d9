//! `cargo xtask operations [--records N] [FILTER...]` times each operation beside a plain rayon
//! version, under the settings in the environment. A row runs if its name holds every filter.
//! `cargo xtask operations limits [FILTER]` times the engine at its extremes instead.

#![forbid(unsafe_code)]

mod keyed;
mod limits;
mod narrow;
mod records;
mod stored;
mod table;

use rdd_engine_local::prelude::*;

use records::{Distribution, Family, Integers, Nested, Strings};
use table::{Case, Table};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (records, filters) = match arguments.as_slice() {
        [first, filter @ ..] if first == "limits" => return limits::run(filter.first()),
        [flag, count, filters @ ..] if flag == "--records" => {
            (count.parse().map_err(|error| Error::user(error).context("--records"))?, filters)
        }
        filters => (10_000_000, filters),
    };
    let ctx = Context::builder().scheduling(|config| config.max_result_bytes = 8 << 30).build()?;
    let threads = rayon::ThreadPoolBuilder::new().num_threads(ctx.default_parallelism());
    threads.build_global().map_err(Error::user)?;
    let table = Table::new(filters.to_vec(), records);
    family::<Integers>(&ctx, &table)?;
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
        }
    }
    Ok(())
}

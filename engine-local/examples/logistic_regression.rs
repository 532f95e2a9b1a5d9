//! Learns a linear classifier from generated examples, by gradient descent.
//!
//! `cargo run --release --example logistic_regression`

use rdd_engine_local::prelude::*;
use serde::{Deserialize, Serialize};

type Vector = [f64; 3];

const TRUE_WEIGHTS: Vector = [2.0, -3.0, 0.5];
const ROUNDS: usize = 100;
const LEARNING_RATE: f64 = 4.0;

#[derive(Clone, Serialize, Deserialize)]
struct Example {
    features: Vector,
    label: bool,
}

/// The chance that the label is true.
fn predict(weights: &Vector, features: &Vector) -> f64 {
    let score: f64 = weights.iter().zip(features).map(|(w, x)| w * x).sum();
    1.0 / (1.0 + (-score).exp())
}

/// Seeded by its index, so an example is the same whenever its partition is computed again.
fn generate(index: u64) -> Example {
    let mut rng = fastrand::Rng::with_seed(index);
    let features = std::array::from_fn(|_| 4.0 * rng.f64() - 2.0);
    Example { features, label: rng.f64() < predict(&TRUE_WEIGHTS, &features) }
}

fn add_scaled(total: &mut Vector, scale: f64, vector: &Vector) {
    total.iter_mut().zip(vector).for_each(|(total, x)| *total += scale * x);
}

fn main() -> Result<()> {
    let ctx = Context::from_env()?;
    let parts = ctx.range(0..20_000u64, 4).map(generate).random_split(&[0.8, 0.2], 1);
    let (training, test) = (parts[0].cache()?, &parts[1]);
    let size = training.count()? as f64;

    let mut weights = Vector::default();
    for _ in 0..ROUNDS {
        let current = ctx.broadcast(weights);
        // By reference, so the cached examples are never cloned.
        let gradient = training.aggregate_ref(
            Vector::default(),
            move |gradient, Example { features, label }| {
                add_scaled(gradient, predict(&current, features) - f64::from(*label), features);
            },
            |gradient, more| add_scaled(gradient, 1.0, &more),
        )?;
        add_scaled(&mut weights, -LEARNING_RATE / size, &gradient);
    }

    let learned = ctx.broadcast(weights);
    let hits = test.map(move |it| u8::from((predict(&learned, &it.features) > 0.5) == it.label));
    println!("weights\t{:.2}\t{:.2}\t{:.2}", weights[0], weights[1], weights[2]);
    println!("accuracy\t{:.3}", hits.mean()?);
    Ok(())
}

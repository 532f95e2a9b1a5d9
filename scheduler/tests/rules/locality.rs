//! Where tasks run.

use crate::harness::*;

fn at(executor: ExecutorId) -> Preference {
    Preference::At(vec![Location::Executor(executor)])
}

fn on(host: &str) -> Preference {
    Preference::At(vec![Location::Host(host.to_owned())])
}

fn placed<const N: usize>(sim: &Sim) -> [(usize, ExecutorId, Locality); N] {
    sim.tasks().map(|task| (task.partition, task.executor, task.locality))
}

// SCH-18
#[test]
fn a_task_runs_where_its_lineage_prefers() {
    let mut sim = Sim::new(&[1, 1, 1]);
    sim.cache(0, C);
    sim.submit(&[cached(stage(1, &[]))]);
    sim.submit(&[preferring(vec![on("host1")], stage(1, &[]))]);
    assert_eq!(placed(&sim), [(0, C, Locality::Executor), (0, B, Locality::Host)]);
}

/// How near a reducer runs when only host 0 is free, and has one of `maps` equal outputs.
fn reducer_locality(maps: usize, reducers: usize) -> Option<Locality> {
    let mut sim = Sim::new(&[1, maps - 1]);
    let reads = Preference::Shuffle { shuffle: ShuffleId(0), reduces: 0..2 };
    let reducer = preferring(vec![reads], stage(reducers, &[0]));
    let stages = [stage(maps, &[]), reducer];
    sim.submit(&[stages[0].clone(), stage(1, &[0])]);
    sim.finish_all();
    sim.submit(&[preferring(vec![at(B); maps - 1], stage(maps - 1, &[]))]);
    sim.submit_job(JobSpec { partitions: vec![0], ..job(&stages) });
    Some(sim.newest()).filter(|task| task.executor == A).map(|task| task.locality)
}

// SCH-19
#[test]
fn a_reducer_prefers_hosts_with_a_fifth_of_its_input() {
    assert_eq!(reducer_locality(5, 1), Some(Locality::Host));
    assert_eq!(reducer_locality(6, 1), None);
}

// SCH-19
#[test]
fn reducers_have_no_preference_from_a_thousand_maps_or_reducers() {
    assert_eq!(reducer_locality(6, 999), None);
    assert_eq!(reducer_locality(6, 1000), Some(Locality::Indifferent));
    assert_eq!(reducer_locality(1000, 1), Some(Locality::Indifferent));
}

// SCH-20
#[test]
fn placement_relaxes_from_executor_to_host_to_anywhere_three_seconds_apart() {
    let mut sim = Sim::new(&[1, 1]);
    sim.add_executor(C, "host0", 1);
    sim.submit(&[preferring(vec![at(A); 3], stage(3, &[]))]);
    for running in [1, 2] {
        sim.wait(2999);
        assert_eq!(sim.running.len(), running);
        sim.wait(1);
    }
    assert_eq!(
        placed(&sim),
        [(0, A, Locality::Executor), (1, C, Locality::Host), (2, B, Locality::Any)]
    );
}

// SCH-20
#[test]
fn a_level_with_no_live_executor_is_skipped() {
    let mut sim = Sim::new(&[1, 1]);
    sim.submit(&[preferring(vec![at(A), at(A), on("nowhere")], stage(3, &[]))]);
    assert_eq!(placed(&sim), [(0, A, Locality::Executor), (2, B, Locality::Indifferent)]);
    sim.add_executor(C, "host2", 2);
    sim.lose(A);
    assert_eq!(sim.running.len(), 3);
}

// SCH-20
#[test]
fn quick_local_launches_do_not_keep_other_executors_idle_for_ever() {
    let mut sim = Sim::new(&[1, 1]);
    sim.submit(&[preferring(vec![on("host0"); 9], stage(9, &[]))]);
    for _ in 0..3 {
        sim.finish_running();
        sim.wait(1000);
    }
    assert_eq!(sim.tasks().map(|task| task.executor), [A, B]);
}

#[test]
fn reducers_with_much_more_input_than_the_others_start_first() {
    let order = |blocks: [usize; 4]| {
        let mut sim = Sim::new(&[1]);
        sim.submit(&[stage(1, &[]), stage(4, &[0])]);
        // Each partition reads two reducers.
        let reduces = (0..).zip(blocks).flat_map(|(at, blocks)| vec![2 * at + 1; blocks]);
        let map = sim.newest();
        sim.end(&map, output(&map, reduces, 0, false));
        sim.finish_all();
        sim.launched(None)
    };
    assert_eq!(order([1, 400_000, 1, 500_000]), [3, 1, 0, 2]);
    assert_eq!(order([1, 400, 1, 500]), [0, 1, 2, 3]);
}

//! Executors that come and go.

use crate::harness::*;

// EXE-04
#[test]
fn an_executor_gets_as_many_tasks_as_its_cores_allow() {
    let mut sim = Sim::with(SchedulerConfig { cpus_per_task: 2, ..Default::default() }, &[5, 2, 1]);
    sim.submit(&[stage(9, &[])]);
    assert_eq!(sim.tasks().map(|task| task.executor), [A, A, B]);
}

// SCH-12 SCH-13
#[test]
fn losing_an_executor_reruns_its_tasks_and_its_maps_in_a_stage_still_running() {
    let mut sim = Sim::new(&[1, 1]);
    sim.submit(&[stage(3, &[]), stage(1, &[0])]);
    let [_, on_b] = sim.tasks();
    sim.succeed(&on_b);
    let late = sim.newest();
    sim.forget();
    sim.lose(B);
    sim.succeed(&late);
    sim.expect_success();
    assert_eq!(sim.launched(Some(0)), [1, 2]);
}

// SCH-12
#[test]
fn delivered_results_stand_and_maps_rerun_only_when_needed() {
    let mut sim = Sim::reducing(stage(2, &[]));
    let [_, on_b] = sim.tasks();
    sim.succeed(&on_b);
    sim.lose(on_b.executor);
    sim.expect_success();
    assert_eq!((sim.launched(Some(0)), sim.launched(None)), (vec![], vec![]));
}

// SHF-19
#[test]
fn output_that_outlives_executors_does_so_shuffle_by_shuffle() {
    let mut sim = Sim::new(&[2]);
    sim.submit(&[stage(1, &[]), stage(1, &[]), stage(1, &[0, 1])]);
    for task in sim.tasks::<2>() {
        sim.end(&task, output(&task, [0], 0, task.stage.shuffle == Some(ShuffleId(1))));
    }
    sim.lose(A);
    assert_eq!(sim.outputs(), [(1, 0)]);
}

// EXE-19
#[test]
fn a_decommissioning_executor_finishes_its_tasks_and_gets_no_more() {
    let mut sim = Sim::new(&[1, 1]);
    sim.submit(&[stage(3, &[])]);
    let [on_a, on_b] = sim.tasks();
    sim.send(Event::ExecutorDecommissioning(A));
    sim.succeed(&on_a);
    assert_eq!((sim.delivered(), sim.running.len()), (vec![on_a.id], 1));
    sim.succeed(&on_b);
    assert_eq!(sim.newest().executor, B);
}

// STO-12
#[test]
fn a_lost_executors_blocks_are_forgotten_and_those_with_a_replica_are_copied() {
    let mut sim = Sim::new(&[1, 1]);
    [(0, A), (1, A), (1, B), (2, B)].into_iter().for_each(|(block, at)| sim.cache(block, at));
    sim.lose(A);
    sim.cache(0, A);
    assert_eq!(
        [0, 1].map(|block| sim.scheduler().cache().holders(RddId(0), block)),
        [&[][..], &[B]]
    );
    std::assert_matches!(sim.log[..], [Action::Replicate { partition: 1, .. }]);
}

#[test]
fn jobs_fail_when_no_executor_returns_in_time() {
    let mut sim = Sim::new(&[1]);
    sim.submit(&[stage(1, &[])]);
    sim.lose(A);
    sim.wait(119_999);
    sim.add_executor(B, "host1", 1);
    sim.lose(B);
    sim.wait(119_999);
    assert_eq!(sim.outcome(JobId(0)), None);
    sim.wait(1);
    assert_eq!(sim.failure(), JobError::NoExecutors { waited: Duration::from_secs(120) });
}

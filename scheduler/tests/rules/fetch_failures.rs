//! Lost shuffle output, and reports of it that come late.

use crate::harness::*;

// SCH-08 VAR-07
#[test]
fn a_fetch_failure_reruns_the_missing_map_and_then_the_unfinished_readers() {
    let mut sim = Sim::reducing(stage(2, &[]));
    let [first, second] = sim.tasks();
    sim.fetch_fails(&second, 1);
    sim.wait(199);
    assert_eq!((sim.killed(), sim.launched(Some(0))), (vec![], vec![]));
    sim.wait(1);
    sim.succeed(&first);
    sim.expect_success();
    assert_eq!((sim.launched(Some(0)), sim.launched(None)), (vec![1], vec![1]));
    assert_eq!(sim.accumulated(), sim.delivered(), "the map had counted already");
}

// SCH-08 SCH-09
#[test]
fn a_blamed_executor_loses_its_output_in_every_shuffle_but_its_host_does_not() {
    let mut sim = Sim::new(&[]);
    sim.add_executor(A, "shared", 1);
    sim.add_executor(B, "shared", 1);
    sim.submit(&[stage(2, &[]), stage(2, &[0]), stage(1, &[1])]);
    sim.finish_running();
    sim.finish_running();
    sim.forget();
    sim.fetch_fails(&sim.newest(), 1);
    assert_eq!(sim.outputs(), [(0, 0), (1, 0)]);
    sim.expect_success();
    assert_eq!((sim.launched(Some(0)), sim.launched(Some(1))), (vec![1], vec![1]));
}

// SCH-10
#[test]
fn many_failures_from_one_attempt_cause_one_retry() {
    let mut sim = Sim::reducing(stage(2, &[]));
    let [first, second] = sim.tasks();
    sim.fetch_fails(&first, 0);
    sim.fetch_fails(&second, 1);
    sim.expect_success();
    let attempts =
        sim.logged(|a| if let Action::StageStarted(s) = a { Some(s.attempt) } else { None });
    assert_eq!((attempts, sim.launched(Some(0))), (vec![1, 1], vec![0, 1]));
}

/// The first reducer's first attempt, still running beside the second attempt.
fn straggler_of_an_old_attempt() -> (Sim, Task) {
    let mut sim = Sim::reducing(stage(2, &[]));
    let [straggler, second] = sim.tasks();
    sim.add_executor(C, "host2", 1);
    sim.fetch_fails(&second, 1);
    sim.wait(200);
    sim.succeed(&sim.newest());
    sim.wait(3000);
    sim.forget();
    (sim, straggler)
}

// SCH-10
#[test]
fn a_fetch_failure_from_a_superseded_attempt_is_ignored() {
    let (mut sim, straggler) = straggler_of_an_old_attempt();
    sim.fetch_fails(&straggler, 0);
    assert_eq!(sim.outputs(), [(0, 0), (0, 1)]);
    std::assert_matches!(sim.log[..], [Action::TaskEnded { .. }]);
}

// SCH-14 SCH-23
#[test]
fn a_late_success_from_an_older_attempt_counts_for_the_current_one() {
    let (mut sim, straggler) = straggler_of_an_old_attempt();
    let [_, duplicate, other] = sim.tasks();
    sim.succeed(&straggler);
    assert_eq!(sim.killed(), [duplicate.id]);
    sim.expect_success();
    assert_eq!(sim.delivered(), [straggler.id, other.id]);
}

/// Fails a job's only reducer, and lets the map run again.
fn lose_the_map(sim: &mut Sim) {
    sim.fetch_fails(&sim.newest(), 0);
    sim.wait(200);
    sim.finish_running();
}

// SCH-11
#[test]
fn a_stage_aborts_after_four_failed_attempts() {
    let mut sim = Sim::new(&[1]);
    sim.submit(&[stage(1, &[]), stage(1, &[0])]);
    sim.finish_running();
    (0..3).for_each(|_| lose_the_map(&mut sim));
    let [task] = sim.tasks();
    sim.fetch_fails(&task, 0);
    assert!(
        matches!(sim.failure(), JobError::StageFailed { attempts: 4, last, .. } if last.contains("no such file"))
    );
    assert_eq!(sim.failure().task(), Some(task.id));
}

// SCH-11
#[test]
fn success_resets_the_count_of_failed_attempts() {
    let mut sim = Sim::new(&[1]);
    sim.submit(&[stage(1, &[]), stage(1, &[0]), stage(1, &[1])]);
    sim.finish_running();
    (0..3).for_each(|_| lose_the_map(&mut sim));
    sim.finish_running();
    sim.fail(&sim.newest(), blameless(&sim.newest(), 0));
    sim.wait(200);
    (0..3).for_each(|_| lose_the_map(&mut sim));
    sim.expect_success();
}

// SCH-11
#[test]
fn fetches_from_decommissioned_executors_count_only_towards_the_total_cap() {
    let mut sim = Sim::with(SchedulerConfig { max_stage_attempts: 6, ..Default::default() }, &[1]);
    sim.submit(&[stage(1, &[]), stage(1, &[0])]);
    sim.finish_running();
    for id in 0..6 {
        assert_eq!(sim.outcome(JobId(0)), None);
        sim.send(Event::ExecutorDecommissioning(ExecutorId(id)));
        sim.add_executor(ExecutorId(id + 1), "host0", 1);
        lose_the_map(&mut sim);
    }
    std::assert_matches!(sim.failure(), JobError::StageFailed { attempts: 6, .. });
}

// SCH-13 SHF-17
#[test]
fn a_map_success_from_before_its_executor_was_blamed_is_fenced_off() {
    let mut sim = Sim::new(&[3]);
    sim.submit(&[stage(1, &[]), stage(1, &[0])]);
    sim.finish_running();
    let map_stages = vec![(ShuffleId(1), stage(1, &[]))];
    sim.submit_job(JobSpec { map_stages, ..job(&[stage(1, &[1])]) });
    let [reducer, early_map] = sim.tasks();
    sim.fetch_fails(&reducer, 0);
    sim.succeed(&early_map);
    assert_eq!(sim.outputs(), []);
    let [rerun] = sim.tasks();
    assert!(rerun.epoch > early_map.epoch);
    sim.succeed(&rerun);
    assert_eq!(sim.outputs(), [(1, 0)]);
}

// SHF-17
#[test]
fn the_epoch_rises_when_a_map_stage_ends() {
    let mut sim = Sim::new(&[1]);
    sim.submit(&[stage(2, &[]), stage(1, &[0])]);
    sim.finish_all();
    let epochs =
        sim.logged(|a| if let Action::Launch { task, .. } = a { Some(task.epoch) } else { None });
    assert!(epochs[0] == epochs[1] && epochs[1] < epochs[2]);
}

// SHF-06
#[test]
fn the_first_attempt_of_a_map_wins_for_all_readers() {
    let mut sim = Sim::new(&[4]);
    sim.submit(&[stage(1, &[]), stage(2, &[0]), stage(1, &[1])]);
    sim.finish_running();
    let [straggler, second] = sim.tasks();
    sim.fail(&second, blameless(&second, 0));
    sim.wait(200);
    sim.succeed(&sim.newest());
    let [_, winner, other] = sim.tasks();
    sim.succeed(&winner);
    sim.succeed(&straggler);
    sim.succeed(&other);
    assert_eq!(sim.newest().stage.inputs[0].outputs.get(0).unwrap().map_id.0, winner.id.0);
}

// SHF-18
#[test]
fn a_report_about_an_output_that_has_been_replaced_removes_nothing() {
    let mut sim = Sim::new(&[3]);
    let stages = [stage(1, &[]), stage(1, &[0])];
    sim.submit(&stages);
    sim.submit(&stages);
    sim.finish_running();
    let [slow, quick] = sim.tasks();
    sim.fetch_fails(&quick, 0);
    sim.wait(200);
    sim.succeed(&sim.newest());
    sim.fetch_fails(&slow, 0);
    assert_eq!(sim.outputs(), [(0, 0)]);
    sim.expect_success();
}

// SHF-18
#[test]
fn a_migrated_output_stays_valid_at_its_new_place() {
    let mut sim = Sim::reducing(stage(2, &[]));
    let [first, _] = sim.tasks();
    let mut status = first.stage.inputs[0].outputs.get(1).unwrap().clone();
    status.executor = A;
    sim.send(Event::MapOutputMoved { shuffle: ShuffleId(0), from: B, status });
    sim.lose(B);
    sim.fetch_fails(&first, 1);
    sim.wait(200);
    assert_eq!(sim.newest().stage.inputs[0].outputs.get(1).unwrap().executor, A);
    sim.expect_success();
    assert!(sim.launched(Some(0)).is_empty());
}

// SHF-21 SHF-22
#[test]
fn a_shuffle_reported_lost_reruns_whole_in_a_new_generation_and_blames_nobody() {
    let mut sim = Sim::new(&[2]);
    sim.submit(&[stage(1, &[]), stage(2, &[0]), stage(1, &[1])]);
    sim.finish_running();
    sim.finish_running();
    let mut failure = fetch_failure(&sim.newest(), 0);
    (failure.map_index, failure.executor) = (None, None);
    sim.fail(&sim.newest(), TaskFailure::Fetch(failure));
    sim.wait(200);
    assert_eq!(sim.outputs(), [(0, 0)]);
    assert_eq!(sim.tasks().map(|task| task.stage.generation), [1, 1]);
}

// SHF-22 SHF-24
#[test]
fn a_task_of_an_invalidated_generation_is_not_registered() {
    let mut sim = Sim::new(&[2]);
    sim.submit(&[stage(1, &[]), stage(1, &[0])]);
    sim.send(Event::ShuffleLost(ShuffleId(0)));
    let [old, new] = sim.tasks();
    sim.succeed(&old);
    assert_eq!((sim.outputs(), sim.killed()), (vec![], vec![old.id]));
    sim.succeed(&new);
    assert_eq!(sim.newest().stage.inputs[0].generation, 1);
}

// SHF-24
#[test]
fn a_manager_can_fail_the_stage_that_writes_a_shuffle() {
    let mut sim = Sim::new(&[1]);
    sim.submit(&[stage(1, &[]), stage(1, &[0])]);
    let (shuffle, message) = (ShuffleId(0), "over quota".to_owned());
    sim.send(Event::ShuffleFailed { shuffle, message: message.clone() });
    assert_eq!(sim.failure(), JobError::ShuffleFailed { shuffle, message });
}

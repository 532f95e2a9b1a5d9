//! Stages whose reruns may differ.

use crate::harness::*;

// SCH-15 SHF-22
#[test]
fn losing_part_of_an_indeterminate_stage_reruns_it_and_all_downstream_whole() {
    let mut sim = Sim::new(&[1, 1]);
    sim.submit(&[indeterminate(stage(2, &[])), stage(3, &[0]), stage(1, &[1])]);
    sim.finish_running();
    let [first, straggler] = sim.tasks();
    sim.succeed(&first);
    sim.forget();
    sim.fail(&sim.newest(), blameless(&sim.newest(), 1));
    sim.wait(200);
    sim.succeed(&straggler);
    assert_eq!((sim.outputs(), sim.killed()), (vec![], vec![straggler.id]));
    assert_eq!(sim.newest().stage.generation, 1);
    sim.expect_success();
    assert_eq!((sim.launched(Some(0)), sim.launched(Some(1))), (vec![0, 1], vec![0, 1, 2]));
}

// SCH-15
#[test]
fn an_indeterminate_stage_that_loses_an_executor_midway_starts_over() {
    let mut sim = Sim::new(&[1, 1]);
    sim.submit(&[indeterminate(stage(3, &[])), stage(1, &[0])]);
    sim.finish_running();
    sim.forget();
    sim.lose(B);
    sim.expect_success();
    assert_eq!(sim.launched(Some(0)), [0, 1, 2]);
}

// SCH-15
#[test]
fn rollback_reaches_the_output_of_jobs_that_are_over() {
    let root = indeterminate(stage(1, &[]));
    let mut sim = Sim::new(&[1]);
    sim.submit(&[root.clone(), stage(1, &[0]), stage(1, &[1])]);
    sim.finish_all();
    sim.send(Event::ShuffleLost(ShuffleId(0)));
    assert_eq!(sim.outputs(), [(1, 0)]);
    sim.submit(&[root, stage(1, &[0])]);
    assert_eq!(sim.outputs(), []);
}

// SCH-15 RDD-25
#[test]
fn rollback_stops_where_a_checkpoint_has_cut_the_lineage() {
    let root = indeterminate(stage(1, &[]));
    let mut sim = Sim::new(&[1]);
    sim.submit(&[root.clone(), stage(1, &[0]), stage(1, &[1])]);
    sim.finish_all();
    let map_stages = vec![(ShuffleId(1), stage(1, &[]))];
    sim.submit_job(JobSpec { map_stages, ..job(&[stage(1, &[1])]) });
    sim.send(Event::ShuffleLost(ShuffleId(0)));
    sim.submit(&[root, stage(1, &[0])]);
    assert_eq!(sim.outputs(), [(1, 0)]);
}

// SCH-14
#[test]
fn a_late_success_of_an_indeterminate_stage_is_discarded() {
    let mut sim = Sim::new(&[2]);
    sim.submit(&[stage(1, &[]), indeterminate(stage(2, &[0])), stage(1, &[1])]);
    sim.finish_running();
    let [late, second] = sim.tasks();
    sim.fail(&second, blameless(&second, 0));
    sim.succeed(&late);
    assert_eq!(sim.outputs(), []);
    sim.expect_success();
}

// SCH-16
#[test]
fn rollback_that_reaches_delivered_results_fails_the_job_with_advice() {
    let mut sim = Sim::reducing(indeterminate(stage(2, &[])));
    let [first, second] = sim.tasks();
    sim.succeed(&first);
    sim.fetch_fails(&second, 1);
    sim.finish_all();
    assert_eq!(sim.failure(), JobError::Indeterminate { shuffle: ShuffleId(0) });
    assert!(sim.failure().to_string().contains("checkpoint"));
    assert!(sim.launched(Some(0)).is_empty());
}

// SCH-16
#[test]
fn a_result_computed_from_an_old_generation_is_never_delivered() {
    let mut sim = Sim::reducing(indeterminate(stage(2, &[])));
    let [old, second] = sim.tasks();
    sim.fetch_fails(&second, 1);
    sim.wait(200);
    sim.succeed(&old);
    sim.expect_success();
    assert!(!sim.delivered().contains(&old.id));
}

// SCH-16
#[test]
fn blocks_cached_from_an_old_generation_are_discarded_once_nobody_can_add_to_them() {
    let mut sim = Sim::new(&[3]);
    sim.submit(&[indeterminate(stage(1, &[])), cached(stage(2, &[0]))]);
    sim.finish_running();
    let [old, second] = sim.tasks();
    sim.fetch_fails(&second, 0);
    sim.wait(200);
    sim.succeed(&sim.newest());
    sim.cache(0, A);
    sim.forget();
    assert_eq!(sim.tasks().map(|task| task.id), [old.id]);
    sim.succeed(&old);
    std::assert_matches!(sim.log[1..3], [Action::DiscardCached(RddId(0)), Action::StageStarted(_)]);
    assert!(sim.scheduler().cache().is_empty());
    sim.expect_success();
}

// SCH-17
#[test]
fn a_rerun_with_another_fingerprint_rolls_back_an_undeclared_stage() {
    for results_delivered in [false, true] {
        let mut sim = Sim::reducing(stage(2, &[]));
        let [first, second] = sim.tasks();
        if results_delivered {
            sim.succeed(&first);
        }
        sim.fetch_fails(&second, 1);
        sim.wait(200);
        sim.end(&sim.newest(), output(&sim.newest(), [0], 99, false));
        sim.finish_all();
        if results_delivered {
            assert_eq!(sim.failure(), JobError::Indeterminate { shuffle: ShuffleId(0) });
        } else {
            assert_eq!(sim.launched(Some(0)), [1, 0, 1]);
            assert!(sim.delivered().len() == 2 && !sim.delivered().contains(&first.id));
        }
    }
}

// VAR-07
#[test]
fn the_updates_of_an_indeterminate_stage_all_come_from_one_run() {
    let mut sim = Sim::new(&[1, 1]);
    sim.submit(&[indeterminate(stage(2, &[])), stage(1, &[0])]);
    let [_, on_b] = sim.tasks();
    sim.succeed(&on_b);
    sim.lose(B);
    sim.expect_success();
    assert_eq!(sim.accumulated(), [2, 3, 4].map(TaskId));
}
